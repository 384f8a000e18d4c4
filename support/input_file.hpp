#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/decompressor.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/utf16.hpp"

namespace cplab {

/// Streams a user's text file as UTF-8. The file may be compressed with gzip, xz or bzip2. Its text is UTF-8,
/// or UTF-16 with a byte-order mark. Errors are InputErrors that do not name the file, so the caller must.
class InputFile {
 public:
  /// Opens the file, or standard input for "-".
  explicit InputFile(const std::filesystem::path& path) : bytes_(path) {}

  /// Returns the next piece of the text, which is valid until the next call and empty at the end. For a file
  /// that is cut short, it returns the text that can be decoded and then throws.
  std::string_view read();

  /// Returns the piece that the next `read` will return.
  std::string_view peek();

  /// Returns the size of the file as it is stored, or 0 for a pipe.
  int64_t stored_bytes() const { return bytes_.stored_bytes(); }

 private:
  Decompressor bytes_;
  std::optional<Utf16Decoder> utf16_;
  std::optional<std::string_view> peeked_;
  bool has_started_ = false;
};

/// Reads a file's text one byte at a time, and counts its lines.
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

  /// Returns the line that the next character is on, counted from 1.
  int64_t line() const { return line_; }

 private:
  InputFile* file_;
  std::string_view rest_;
  int64_t line_ = 1;
};

/// Returns all of a file's text. A file of more than `limit` bytes is refused before it is read, and a pipe
/// or a compressed file as soon as its text passes the limit.
std::string read_text(const std::filesystem::path& path, int64_t limit = limits::kFileBytes);
std::string read_text(InputFile& file, int64_t limit = limits::kFileBytes);

}  // namespace cplab
