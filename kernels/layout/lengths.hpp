#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cplab {

/// Turns a user's `cu_seqlens` into document lengths. For bad input it throws an InputError that names
/// `field`.
std::vector<int64_t> lengths_from_cu_seqlens(std::string_view field, const std::vector<int64_t>& cu_seqlens);

/// Throws an InputError that names `field` unless there is a token, and each row (or, if `packed`, all
/// of them together) is within the limit.
void validate_lengths(std::string_view field, const std::vector<int64_t>& lengths, bool packed);

}  // namespace cplab
