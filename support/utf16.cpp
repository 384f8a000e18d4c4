#include "support/utf16.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "support/error.hpp"

namespace cplab {
namespace {

iconv_t open_converter() {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) return converter;
  throw InputError("it is UTF-16, which this system's iconv cannot convert.", "Save it again as UTF-8.");
}

}  // namespace

Utf16Decoder::Utf16Decoder() : converter_(open_converter(), iconv_close) {}

std::string_view Utf16Decoder::decode(std::string_view bytes) {
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  pending_ += bytes;
  text_.resize(2 * pending_.size());  // Two bytes of UTF-16 become at most three of UTF-8.
  char* in = pending_.data();
  char* out = text_.data();
  size_t in_left = pending_.size();
  size_t out_left = text_.size();
  while (iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    out = std::ranges::copy(kReplacement, out).out;
    out_left -= kReplacement.size();
    in += 2;
    in_left -= 2;
  }
  pending_.erase(0, pending_.size() - in_left);
  text_.resize(text_.size() - out_left);
  return text_;
}

}  // namespace cplab
