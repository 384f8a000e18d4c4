#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.hpp"

struct archive;   // NOLINT(readability-identifier-naming): libarchive's name
struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace cplab {

/// Streams the bytes of a file that is plain, or compressed with gzip, xz or bzip2. The contents decide
/// which, and not the file's name.
///
/// The bytes pass through zlib and then libarchive, and each hands on unchanged what it does not recognise.
/// gzip is left to zlib because libarchive checks no gzip checksum, and drops the last 64 KiB that it has
/// decoded of a truncated file. In a log, those are the lines that hold the error.
class Decompressor {
 public:
  /// Opens the file, or standard input for "-". Throws an InputError if it cannot.
  explicit Decompressor(const std::filesystem::path& path);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  /// Returns the size of the file as it is stored, or 0 for a pipe.
  int64_t stored_bytes() const { return stored_bytes_; }

  /// Returns the next block of up to 64 KiB, which is valid until the next call and empty at the end. For a
  /// damaged file, it returns the blocks that can be decoded and then throws an InputError.
  std::string_view read();

 private:
  std::string_view read_from_zlib();
  void check(int status);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::string buffer_;
  int64_t stored_bytes_ = 0;
  bool has_ended_ = false;
  std::optional<InputError> error_;  // Is thrown once the bytes before it have been returned.
};

}  // namespace cplab
