#pragma once

#include <cstdint>

namespace cplab {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Rounds towards minus infinity, where `/` rounds towards zero. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value >= 0 ? value / divisor : -ceil_div(-value, divisor);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Converts a count, so that products of counts cannot overflow and their quotients are not truncated.
constexpr double real(int64_t value) {
  return static_cast<double>(value);
}

/// The indices [begin, begin + count).
struct Range {
  int64_t begin = 0;
  int64_t count = 0;

  constexpr int64_t end() const { return begin + count; }
  bool operator==(const Range&) const = default;
};

/// Cuts `total` items into `parts` ranges whose sizes differ by at most one, and returns the range at
/// `index`.
constexpr Range even_share(int64_t total, int64_t parts, int64_t index) {
  const int64_t begin = ceil_div(total * index, parts);
  return {begin, ceil_div(total * (index + 1), parts) - begin};
}

}  // namespace cplab
