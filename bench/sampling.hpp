#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

/// An operator's heads or filter groups ("units") do not affect each other, so a large problem can be checked
/// on some of them. Every token is always checked, and with it every chunk and document edge.
namespace cplab::bench {

/// How many of `units` to check, when an activation has `elements` values.
inline int64_t units_to_check(int64_t units, int64_t elements) {
  constexpr int64_t kAffordableElements = int64_t{1} << 21;
  return std::clamp<int64_t>(kAffordableElements * units / std::max<int64_t>(elements, 1), 1, units);
}

/// `count` of `units`, evenly spread, with the last among them.
inline std::vector<int64_t> spread_units(int64_t units, int64_t count) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < count; ++i)
    chosen.push_back(count == 1 ? units - 1 : i * (units - 1) / (count - 1));
  return chosen;
}

}  // namespace cplab::bench
