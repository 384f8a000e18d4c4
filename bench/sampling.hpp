#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

/// An operator's heads or filter groups ("units") do not affect each other, so a large problem can be checked
/// on some of them. Every token is always checked, and with it every chunk and document edge.
namespace cplab::bench {

/// Returns how many of `units` to check, given that the reference for all of them has tensors of `elements`
/// values. The sample is kept to 2^21 values, but may reach four times that to include a second unit, which
/// is at the other end and so on another rank of an all-to-all.
inline int64_t units_to_check(int64_t units, double elements) {
  const double affordable = 0x1p21 * static_cast<double>(units) / elements;
  return std::min(std::max<int64_t>(static_cast<int64_t>(affordable), 4 * affordable >= 2 ? 2 : 1), units);
}

/// Returns the indices of `count` evenly spread units, always including the last.
inline std::vector<int64_t> spread_units(int64_t units, int64_t count) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < count; ++i)
    chosen.push_back(count == 1 ? units - 1 : i * (units - 1) / (count - 1));
  return chosen;
}

}  // namespace cplab::bench
