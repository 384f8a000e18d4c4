#include "support/input_file.hpp"

#include <fmt/format.h>

#include <utility>

namespace cplab {

std::string_view InputFile::peek() {
  peeked_ = read();
  return *peeked_;
}

std::string_view InputFile::read() {
  if (peeked_) return *std::exchange(peeked_, std::nullopt);
  std::string_view bytes = bytes_.read();
  if (!std::exchange(has_started_, true)) {
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) utf16_.emplace();
    if (bytes.starts_with("\xef\xbb\xbf")) bytes = bytes.size() > 3 ? bytes.substr(3) : bytes_.read();
  }
  if (!utf16_) return bytes;
  for (; !bytes.empty(); bytes = bytes_.read()) {
    if (const std::string_view text = utf16_->decode(bytes); !text.empty()) return text;
  }
  if (utf16_->is_inside_character())
    throw InputError("its UTF-16 text is cut short.", "Save it again as UTF-8.");
  return {};
}

std::string read_text(const std::filesystem::path& path, int64_t limit) {
  InputFile file(path);
  return read_text(file, limit);
}

std::string read_text(InputFile& file, int64_t limit) {
  const auto require_within_limit = [limit](int64_t bytes) {
    if (bytes <= limit) return;
    const bool in_gib = limit % (1 << 30) == 0;
    throw InputError(fmt::format("it is past the limit of {} {} for such a file.",
                                 limit >> (in_gib ? 30 : 20), in_gib ? "GiB" : "MiB"),
                     "Check that this is the file that you meant.");
  };
  require_within_limit(file.stored_bytes());
  std::string text;
  text.reserve(file.stored_bytes());
  for (auto piece = file.read(); !piece.empty(); piece = file.read()) {
    require_within_limit(std::ssize(text) + std::ssize(piece));
    text += piece;
  }
  return text;
}

}  // namespace cplab
