#pragma once

#include <string_view>

#include "support/json_text.hpp"

namespace cplab {

/// Returns the number of processes that a timed row's samples come from.
int64_t processes_of(const Json& row);

/// Merges two measurements of one row. The result has the samples of both, the larger of their peaks and
/// errors, the mean of their ratios and the envelope of those ratios' intervals. It is disturbed if more than
/// a quarter of its processes were. If either measurement is not `ok`, that one is returned, and if their
/// clocks differ, the first is.
Json pooled(Json row, const Json& more);

/// Pooling puts this between the methods that different processes chose.
inline constexpr std::string_view kMethodSeparator = " and ";

}  // namespace cplab
