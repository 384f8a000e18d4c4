#include "bench/estimate.hpp"

#include <algorithm>

#include "kernels/hyena/filters.hpp"
#include "support/arithmetic.hpp"

namespace cplab::bench {
namespace {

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

/// Each of these gives the bytes of workspace for one of a rank's slots.
double attention_workspace(const Row& row) {
  const double value = value_bytes(row);
  const int inner = row.trading_ranks();
  const int ring = row.cp / inner;
  // Where the ranks do not divide the heads, the busiest has more than its share.
  const double q = real(round_up(row.shape.heads, inner) * row.shape.head_dim);
  const double kv = 2 * real(round_up(row.kv_heads(), inner) * row.shape.head_dim);

  double bytes = row.backward() ? 4 * (q + kv) : 0;  // Gradients are summed in float32.
  // So is the output, and a CPU widens all the inputs of a backward pass.
  if (value < 4) bytes += row.backward() ? 4 * (4 * q + kv) : 4 * q;
  if (inner > 1) bytes += value * (row.backward() ? 3 * q + kv : 3 * q);
  if (ring == 1) return bytes;
  if (row.strategy == Strategy::all_gather)
    return bytes + kv * (row.backward() ? (value + 4) * ring : value * (ring + 1));
  const double visiting = value * kv * std::min(ring - 1, 2);
  return bytes + visiting + (row.backward() ? 2 * 4 * kv : value * q);
}

double hyena_workspace(const Row& row) {
  const bool is_long = row.op == Op::hyena_long;
  double floats = 0;  // For each channel.
  if (row.kernel == Kernel::stock) floats = (is_long ? 6 : 3.3) * (row.backward() ? 2.3 : 1);
  if (row.cp == 1) return 4 * floats * real(row.width());

  const Layout layout = row.layout();
  const double chunks_per_slot =
      real(layout.packing().documents() * layout.chunks_per_rank()) / real(layout.local_slots());
  if (row.strategy == Strategy::all_to_all) {
    floats = std::max(floats, value_bytes(row) / 2);
  } else if (is_long) {  // A rank gathers the float64 state of every chunk.
    floats += (row.backward() ? 2 : 0) + 3 * real(2 * kModalOrder * row.cp) * chunks_per_slot;
  } else {
    const double halo = real(row.op == Op::hyena_short ? kShortTaps : kMediumTaps) * chunks_per_slot;
    floats += (row.backward() ? 8 : 4.5) * std::min(halo, 1.0);
  }
  return 4 * floats * real(row.width());
}

/// The scan is LibTorch operations, in float32. The factors are fitted to measured peaks.
double mamba_workspace(const Row& row) {
  constexpr double kBlock = 32;
  const double x = real(row.width());
  const double bc = 2 * real(std::max<int64_t>(row.groups(), row.trading_ranks()) * row.shape.state_size);
  const double states = x * real(row.shape.state_size) / kBlock * (row.trading_ranks() < row.cp ? 2 : 1);
  const double forward = 8.3 * x + 5 * bc + 3.2 * kBlock * real(row.shape.heads) + 1.7 * states;
  return 4 * forward * (row.backward() ? 1.25 : 1);
}

/// Fitted too, in float32.
double model_workspace(const Row& row) {
  switch (row.shape.model) {
    case ModelKind::evo2:
      return row.backward() ? 12'000 : 4'300;
    case ModelKind::mamba_hybrid:
      return row.backward() ? 7'000 : 4'100;
    case ModelKind::moe:
      return row.backward() ? 8'900 : 1'700;
    case ModelKind::llama:
      break;
  }
  return row.backward() ? 6'900 : 1'600;
}

double workspace(const Row& row) {
  if (row.is_hyena()) return hyena_workspace(row);
  if (row.op == Op::attention) return attention_workspace(row);
  if (row.op == Op::mamba2) return mamba_workspace(row);
  return row.op == Op::model ? model_workspace(row) : 0;
}

}  // namespace

double least_peak_bytes(const Row& row) {
  return real(row.layout().local_slots()) * held_values(row) * value_bytes(row) * (row.backward() ? 2 : 1);
}

double estimated_peak_bytes(const Row& row) {
  return least_peak_bytes(row) + real(row.layout().local_slots()) * workspace(row);
}

}  // namespace cplab::bench
