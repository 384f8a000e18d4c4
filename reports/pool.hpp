#pragma once

#include "support/json_text.hpp"

namespace cplab {

/// How many processes a timed row's samples come from.
int64_t processes_of(const Json& row);

/// One row from two measurements of it. It has all their samples, the larger memory and error, and the mean
/// of their other ratios. If either is not `ok`, it is that one.
Json pooled(Json row, const Json& more);

}  // namespace cplab
