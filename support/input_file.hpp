#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "support/limits.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace cplab {

/// Streams a user's text file as UTF-8, whether it is plain or gzip, with or without a byte-order
/// mark, or UTF-16 with one. Its errors are InputErrors that leave naming the file to the caller.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The next piece of the text, valid until the next call; empty at the end.
  std::string_view read();

 private:
  enum class Encoding { unknown, utf8, utf16_little, utf16_big };

  void transcode_utf16(std::string_view bytes);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  Encoding encoding_ = Encoding::unknown;
  std::string raw_;
  std::string text_;
  char32_t high_surrogate_ = 0;
};

/// All of a file's text, which may not be longer than `limit` bytes.
std::string read_text(const std::filesystem::path& path, int64_t limit = limits::kFileBytes);

}  // namespace cplab
