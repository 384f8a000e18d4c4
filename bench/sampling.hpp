#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

/// An operator's heads or filter groups ("units") do not affect each other, so a large problem can be checked
/// on some of them. Every token is always checked, and with it every chunk and document edge.
namespace cplab::bench {

/// How many of `units` to check, when the reference of them all has tensors of `elements` values. A second
/// unit, at the other end and so on another rank of an all-to-all, is worth four times the usual cost.
inline int64_t units_to_check(int64_t units, double elements) {
  const double affordable = 0x1p21 * static_cast<double>(units) / elements;
  return std::min(std::max<int64_t>(static_cast<int64_t>(affordable), 4 * affordable >= 2 ? 2 : 1), units);
}

/// `count` of `units`, evenly spread, with the last among them.
inline std::vector<int64_t> spread_units(int64_t units, int64_t count) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < count; ++i)
    chosen.push_back(count == 1 ? units - 1 : i * (units - 1) / (count - 1));
  return chosen;
}

}  // namespace cplab::bench
