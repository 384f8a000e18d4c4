#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace cplab {

/// Replaces each run of digits in a message by #, so that errors that differ only in their numbers compare
/// equal.
inline std::string wording_of(std::string_view message) {
  std::string wording;
  for (const char c : message) {
    if (std::isdigit(static_cast<unsigned char>(c)) == 0) {
      wording += c;
    } else if (!wording.ends_with('#')) {
      wording += '#';
    }
  }
  return wording;
}

}  // namespace cplab
