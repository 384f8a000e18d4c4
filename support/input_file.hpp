#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/limits.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace cplab {

/// Streams a user's text file as UTF-8, whether it is plain or gzip, with or without a byte-order
/// mark, or UTF-16 with one. Its errors are InputErrors that leave naming the file to the caller. "-" is
/// stdin.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The next piece of the text, valid until the next call; empty at the end. Of a file that is cut short, it
  /// gives what there is before it throws.
  std::string_view read();

  /// The same, but the next `read` gives it again.
  std::string_view peek();

 private:
  enum class Encoding { unknown, utf8, utf16_little, utf16_big };

  void transcode_utf16(std::string_view bytes);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Encoding encoding_ = Encoding::unknown;
  std::string raw_;
  std::string text_;
  char32_t high_surrogate_ = 0;
  std::optional<std::string_view> peeked_;
  std::optional<InputError> damage_;
};

/// A file's text, a character at a time.
class Characters {
 public:
  explicit Characters(InputFile& file) : file_(&file) {}

  std::optional<char> peek() {
    if (rest_.empty()) rest_ = file_->read();
    return rest_.empty() ? std::nullopt : std::optional(rest_.front());
  }

  std::optional<char> take() {
    const std::optional<char> next = peek();
    if (next) rest_.remove_prefix(1);
    if (next == '\n' || (next == '\r' && peek() != '\n')) ++line_;
    return next;
  }

  int64_t line() const { return line_; }  ///< Of the next character.

 private:
  InputFile* file_;
  std::string_view rest_;
  int64_t line_ = 1;
};

/// All of a file's text, which may not be longer than `limit` bytes.
std::string read_text(const std::filesystem::path& path, int64_t limit = limits::kFileBytes);
std::string read_text(InputFile& file, int64_t limit = limits::kFileBytes);

}  // namespace cplab
