#include "support/decompressor.hpp"

#include <archive.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace cplab {
namespace {

constexpr unsigned kBlockBytes = 1U << 16U;

InputError unreadable_file() {
  return {fmt::format("cannot be read: {}.", std::generic_category().message(errno)),
          "Give the path of a readable file."};
}

InputError damaged_file(std::string_view format) {
  return {fmt::format("its {} data is damaged or cut short.", format), "Copy or compress it again."};
}

}  // namespace

Decompressor::Decompressor(const std::filesystem::path& path)
    : file_(nullptr, gzclose), archive_(archive_read_new(), archive_read_free), buffer_(kBlockBytes, '\0') {
  file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"));
  if (!file_) throw unreadable_file();
  std::error_code has_no_size;
  const auto size = std::filesystem::file_size(path == "-" ? "/dev/stdin" : path, has_no_size);
  if (!has_no_size) stored_bytes_ = static_cast<int64_t>(size);

  // A static link takes only the parts that are named here. The raw format is a single unnamed stream.
  archive_read_support_filter_xz(archive_.get());
  archive_read_support_filter_bzip2(archive_.get());
  archive_read_support_format_empty(archive_.get());
  archive_read_support_format_raw(archive_.get());
  const auto pull = [](archive* /*reader*/, void* self, const void** block) -> la_ssize_t {
    const std::string_view bytes = static_cast<Decompressor*>(self)->read_from_zlib();
    *block = bytes.data();
    return std::ssize(bytes);
  };
  check(archive_read_open(archive_.get(), this, nullptr, pull, nullptr));
  archive_entry* entry = nullptr;
  if (!has_ended_) check(archive_read_next_header(archive_.get(), &entry));
}

std::string_view Decompressor::read() {
  const void* block = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  if (!has_ended_) check(archive_read_data_block(archive_.get(), &block, &size, &offset));
  if (!has_ended_) return {static_cast<const char*>(block), size};
  if (error_) throw InputError(*error_);
  return {};
}

/// libarchive calls this, and no exception may pass through it. So an error is kept for later, and looks like
/// the end of the file.
std::string_view Decompressor::read_from_zlib() {
  if (error_) return {};
  const int size = gzread(file_.get(), buffer_.data(), kBlockBytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK) error_ = status == Z_ERRNO ? unreadable_file() : damaged_file("gzip");
  return std::string_view(buffer_).substr(0, std::max(size, 0));
}

void Decompressor::check(int status) {
  has_ended_ = status != ARCHIVE_OK;
  if (has_ended_ && status != ARCHIVE_EOF && !error_) error_ = damaged_file("compressed");
}

}  // namespace cplab
