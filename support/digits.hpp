#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cplab {

/// Parses a whole number. Returns nothing unless all of `text` is one that fits in 64 bits.
inline std::optional<int64_t> whole_number(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace cplab
