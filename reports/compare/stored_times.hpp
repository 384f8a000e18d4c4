#pragma once

#include <utility>

#include "reports/compare/judge.hpp"

namespace cplab::compare {

/// The times of rows that are `ok` on both sides, old first, and then that of "all rows".
///
/// Noise only ever adds time, so a row's time is a low percentile of its samples. What slows the machine
/// slows every row, so each is judged against the median row, and the median row apart.
Comparisons compare_times(const std::vector<std::pair<const Json*, const Json*>>& rows, const Gate& gate,
                          const Judge& judge);

}  // namespace cplab::compare
