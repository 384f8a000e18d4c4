#include "kernels/layout/lengths.hpp"

#include <fmt/format.h>

#include <numeric>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {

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
