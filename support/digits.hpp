#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cplab {

/// Nothing unless all of `text` is a whole number that fits.
inline std::optional<int64_t> whole_number(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace cplab
