#include "support/input_file.hpp"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace cplab {
namespace {

constexpr unsigned kPieceBytes = 1U << 16U;

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const unsigned continuations = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xff80U >> continuations) | (code >> (6 * continuations)));
  for (unsigned i = continuations; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3fU));
}

[[noreturn]] void throw_system_error() {
  throw InputError("cannot be read: " + std::generic_category().message(errno) + ".",
                   "Give the path of a readable file.");
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), gzclose) {
  if (!file_) throw_system_error();
}

std::string_view InputFile::peek() {
  peeked_ = read();
  return *peeked_;
}

std::string_view InputFile::read() {
  if (peeked_) return *std::exchange(peeked_, std::nullopt);
  if (damage_) throw InputError(*damage_);
  raw_.resize(kPieceBytes);
  const int size = gzread(file_.get(), raw_.data(), kPieceBytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw_system_error();
  if (status != Z_OK) damage_.emplace("its gzip data is damaged or cut short.", "Copy or compress it again.");
  if (damage_ && size <= 0) throw InputError(*damage_);

  std::string_view bytes(raw_.data(), size);
  if (encoding_ == Encoding::unknown) {
    encoding_ = Encoding::utf8;
    if (bytes.starts_with("\xff\xfe")) encoding_ = Encoding::utf16_little;
    if (bytes.starts_with("\xfe\xff")) encoding_ = Encoding::utf16_big;
    if (encoding_ != Encoding::utf8) bytes.remove_prefix(2);
    if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  }
  if (encoding_ != Encoding::utf8) {
    transcode_utf16(bytes);
    bytes = text_;
  }
  if (damage_ && bytes.empty()) throw InputError(*damage_);
  return bytes;
}

void InputFile::transcode_utf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0 && !damage_)
    damage_.emplace("its UTF-16 text is cut short.", "Save it again as UTF-8.");
  const size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  text_.clear();
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto byte = [&](size_t at) {
      return static_cast<char32_t>(static_cast<unsigned char>(bytes[i + at]));
    };
    const char32_t unit = byte(high) << 8U | byte(1 - high);
    if (unit >= 0xd800 && unit < 0xdc00) {
      high_surrogate_ = unit - 0xd800;
    } else if (unit >= 0xdc00 && unit < 0xe000) {
      append_utf8(text_, 0x10000 + (high_surrogate_ << 10U) + (unit - 0xdc00));
    } else {
      append_utf8(text_, unit);
    }
  }
}

std::string read_text(const std::filesystem::path& path, int64_t limit) {
  InputFile file(path);
  return read_text(file, limit);
}

std::string read_text(InputFile& file, int64_t limit) {
  std::string text;
  for (auto piece = file.read(); !piece.empty(); piece = file.read()) {
    text += piece;
    if (std::ssize(text) > limit) {
      throw InputError("it is past the limit of " + std::to_string(limit >> 20) + " MiB for such a file.",
                       "Check that this is the file that you meant.");
    }
  }
  return text;
}

}  // namespace cplab
