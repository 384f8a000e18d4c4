#pragma once

#include <utility>

#include "reports/compare/judge.hpp"

namespace cplab::compare {

/// Compares the times of rows that are `ok` on both sides, given as (old, new) pairs. Returns a comparison
/// for each row, and then one named "all rows".
///
/// Noise only adds time, so a row's time is the 10th percentile of its samples. A slower machine slows every
/// row, so with drift = the median over rows of new / old, a row is judged by (new / old) / drift. "all rows"
/// judges the drift itself.
///
/// Times from different clocks or states of the caches get no ratio. A disturbed row is left out of the drift
/// unless every row is disturbed, and a change is only `noisy` if its slower side was disturbed.
Comparisons compare_times(const std::vector<std::pair<const Json*, const Json*>>& rows, const Gate& gate,
                          const Judge& judge);

}  // namespace cplab::compare
