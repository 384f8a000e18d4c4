#include "kernels/layout/packing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

Packing pack(const std::vector<int64_t>& lengths, int64_t at_least, int64_t multiple) {
  Packing packing;
  for (const int64_t length : lengths) {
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

std::vector<int64_t> lengths_from_cu_seqlens(std::string_view field, const std::vector<int64_t>& cu_seqlens) {
  constexpr const char* kRemedy = "Give running totals from 0: documents of 8 and 16 tokens are 0,8,24.";
  if (cu_seqlens.size() < 2) throw InputError(fmt::format("{} needs at least two entries.", field), kRemedy);
  if (cu_seqlens.front() != 0) {
    throw InputError(fmt::format("{} starts at {}, not at 0.", field, cu_seqlens.front()), kRemedy);
  }
  std::vector<int64_t> lengths;
  for (size_t i = 1; i < cu_seqlens.size(); ++i) {
    if (cu_seqlens[i] < cu_seqlens[i - 1]) {
      throw InputError(fmt::format("{} is decreasing: entry {} is {}, after {}.", field, i, cu_seqlens[i],
                                   cu_seqlens[i - 1]),
                       kRemedy);
    }
    check_range(fmt::format("{}[{}]", field, i), cu_seqlens[i], 0, limits::kSequenceTokens);
    lengths.push_back(cu_seqlens[i] - cu_seqlens[i - 1]);
  }
  validate_lengths(field, lengths, /*packed=*/true);
  return lengths;
}

void validate_lengths(std::string_view field, const std::vector<int64_t>& lengths, bool packed) {
  check_range(fmt::format("the number of entries in {}", field), std::ssize(lengths), 0, limits::kSamples);
  for (size_t i = 0; i < lengths.size(); ++i) {
    check_range(fmt::format("{}[{}]", field, i), lengths[i], 0, limits::kSequenceTokens);
  }
  const int64_t total = std::reduce(lengths.begin(), lengths.end());
  if (total == 0)
    throw InputError(fmt::format("{} holds no tokens.", field), "Give at least one document a token.");
  if (packed) check_range(fmt::format("the total of {}", field), total, 1, limits::kSequenceTokens);
}

}  // namespace cplab
