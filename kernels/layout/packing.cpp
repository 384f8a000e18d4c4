#include <algorithm>
#include <stdexcept>

#include "include/cplab/layout.hpp"
#include "support/arithmetic.hpp"

namespace cplab {
namespace {

Packing pack(const std::vector<int64_t>& lengths, int64_t at_least, int64_t multiple) {
  if (multiple < 1) throw std::invalid_argument("documents cannot be padded to a multiple below 1");
  Packing packing;
  for (const int64_t length : lengths) {
    if (length < 0) throw std::invalid_argument("a document cannot have a negative length");
    packing.cu_seqlens.push_back(packing.tokens() + length);
    packing.cu_seqlens_padded.push_back(packing.slots() + round_up(std::max(length, at_least), multiple));
  }
  return packing;
}

}  // namespace

Packing Packing::of_documents(const std::vector<int64_t>& lengths, int64_t multiple) {
  return pack(lengths, 0, multiple);
}

Packing Packing::of_rows(const std::vector<int64_t>& lengths, int64_t multiple) {
  return pack(lengths, lengths.empty() ? 0 : std::ranges::max(lengths), multiple);
}

}  // namespace cplab
