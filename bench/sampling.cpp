#include "bench/sampling.hpp"

#include <algorithm>

#include "bench/operator.hpp"

namespace cplab::bench {
namespace {

/// To keep the check quick, it takes only as many units as make this many values in an activation.
constexpr double kSampleValues = 0x1p21;

/// The reference may take this much memory, and as much again as the row's own inputs and outputs.
constexpr double kReferenceBytes = 0.75 * 0x1p30;

/// Returns the indices of `count` evenly spread items out of `all`, always including the last.
std::vector<int64_t> spread(int64_t all, int64_t count) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < count; ++i) chosen.push_back(count == 1 ? all - 1 : i * (all - 1) / (count - 1));
  return chosen;
}

}  // namespace

double problem_bytes(const Row& row) {
  Row whole = row;
  whole.cp = 1;
  return real(row.tokens()) * row.op->values_per_slot(whole) * real(row.value_bytes());
}

Sample sample_of(const Row& row) {
  const Operator& op = *row.op;
  const int64_t all_units = op.units(row);
  const int64_t all_lanes = op.lanes(row);
  const double budget = kReferenceBytes + problem_bytes(row) * (row.backward() ? 2 : 1);
  const auto unit_bytes = [&](int64_t lanes) { return real(row.tokens()) * op.reference_bytes(row, lanes); };

  // A second unit is worth four times the usual size, because it is on another rank of an all-to-all.
  const double quick = kSampleValues * real(all_units) / (real(row.tokens()) * real(op.width(row)));
  const double wanted = std::min(std::max(quick, 4 * quick >= 2 ? 2.0 : 1.0), budget / unit_bytes(all_lanes));
  const auto units = static_cast<int64_t>(std::clamp(wanted, 1.0, real(all_units)));
  int64_t lanes = all_lanes;
  while (lanes > 1 && unit_bytes(lanes) > budget) lanes = lanes * 3 / 4;
  return {spread(all_units, units), spread(all_lanes, lanes), real(units) * unit_bytes(lanes)};
}

}  // namespace cplab::bench
