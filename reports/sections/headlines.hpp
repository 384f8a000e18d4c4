#pragma once

#include <string>
#include <vector>

#include "reports/results.hpp"
#include "reports/table.hpp"

namespace cplab {

/// One of the figures at the top of an HTML or Markdown report.
struct Headline {
  std::string figure;  ///< For example, "9 of 9".
  std::string what;    ///< For example, "cases reproduced".
  Tone tone;
};

using Headlines = std::vector<Headline>;

/// Each of these sums up a report's results of one type, of which there must be at least one.
Headlines comparison_headlines(const Results& comparisons);
Headlines exploration_headlines(const Results& explorations);
Headlines case_headlines(const Results& cases);
Headlines trial_headlines(const Results& trials);
Headlines difference_headlines(const Results& tensors);
Headlines bench_headlines(const Results& rows);

}  // namespace cplab
