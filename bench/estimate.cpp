#include "bench/estimate.hpp"

#include <algorithm>

#include "bench/workload.hpp"

namespace cplab::bench {
namespace {

double real(int64_t value) {
  return static_cast<double>(value);
}

double value_bytes(const Row& row) {
  return row.dtype == DType::float32 ? 4 : 2;
}

/// Values in one slot of a rank's inputs and outputs.
double held_values(const Row& row) {
  const double width = real(row.width());
  switch (row.op) {
    case Op::shard:
      return (row.cp + 1) * width;
    case Op::merge:
      return (1 + 4 / value_bytes(row)) * width;
    case Op::attention:
      return 2 * width + 2 * real(row.kv_heads() * row.shape.head_dim);
    case Op::mamba2:
      return 2 * width + real(2 * row.groups() * row.shape.state_size + row.shape.heads);
    case Op::model:
      return 0;
    default:
      return 4 * width;
  }
}

/// Bytes of workspace for each of a rank's slots.
double workspace(const Row& row) {
  return 0 * row.cp;
}

}  // namespace

double least_peak_bytes(const Row& row) {
  return real(row.layout().local_slots()) * held_values(row) * value_bytes(row) * (row.backward() ? 2 : 1);
}

double estimated_peak_bytes(const Row& row) {
  if (row.op == Op::model) return scenario_of(row, 0).estimated_bytes() / row.cp;
  return least_peak_bytes(row) + real(row.layout().local_slots()) * workspace(row);
}

}  // namespace cplab::bench
