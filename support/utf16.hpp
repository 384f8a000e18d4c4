#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace cplab {

/// Converts UTF-16 to UTF-8 with iconv, a piece at a time. The text must begin with a byte-order mark.
class Utf16Decoder {
 public:
  Utf16Decoder();

  /// Returns the UTF-8 for the next bytes, which is valid until the next call. A character that is split
  /// between two calls comes with the second, and an unpaired surrogate becomes U+FFFD.
  std::string_view decode(std::string_view bytes);

  /// Returns true if the bytes so far end in the middle of a character.
  bool is_inside_character() const { return !pending_.empty(); }

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
  std::string pending_;
  std::string text_;
};

}  // namespace cplab
