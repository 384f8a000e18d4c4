#pragma once

#include "support/json_text.hpp"

namespace cplab {

/// Returns the number of processes that a timed row's samples come from.
int64_t processes_of(const Json& row);

/// Merges two measurements of one row. The result has the samples of both, the larger of their peaks and
/// errors, and the mean of their ratios. If either measurement is not `ok`, that one is returned.
Json pooled(Json row, const Json& more);

}  // namespace cplab
