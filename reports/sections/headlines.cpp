#include "reports/sections/headlines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

int64_t count_with(const Results& results, const char* key, const char* value) {
  return std::ranges::count_if(results, [&](const Json* result) { return text_of(*result, key) == value; });
}

std::string out_of(int64_t count, int64_t total) {
  return fmt::format("{} of {}", with_commas(count), with_commas(total));
}

Tone good_if(bool is_well) {
  return is_well ? Tone::good : Tone::bad;
}

}  // namespace

Headlines comparison_headlines(const Results& comparisons) {
  const int64_t worse = count_with(comparisons, "verdict", "worse");
  Headlines lines{{with_commas(worse), worse == 1 ? "regression" : "regressions", good_if(worse == 0)}};
  if (const int64_t missing = count_with(comparisons, "verdict", "missing"); missing > 0)
    lines.push_back({with_commas(missing), "missing since the baseline", Tone::bad});
  if (count_with(comparisons, "name", "--cache") > 0)
    lines.push_back({"No times", "compared, as --cache differs", Tone::mild});
  return lines;
}

Headlines exploration_headlines(const Results& explorations) {
  Headlines lines;
  for (const Json* exploration : explorations) {
    const DrawCounts counts = count_draws(*exploration);
    const bool has_faults = !exploration->at("faults").empty();
    lines.push_back({out_of(has_faults ? counts.failed : counts.tried - counts.failed, counts.tried),
                     has_faults ? "scenarios expose the fault" : "scenarios pass",
                     good_if(has_faults || counts.failed == 0)});
  }
  return lines;
}

Headlines case_headlines(const Results& cases) {
  if (!cases.front()->contains("verdict")) return {};
  const int64_t reproduced = count_with(cases, "verdict", "reproduced");
  return {{out_of(reproduced, std::ssize(cases)), "cases reproduced",
           good_if(reproduced + count_with(cases, "verdict", "skipped") == std::ssize(cases))}};
}

Headlines trial_headlines(const Results& trials) {
  const auto failures =
      std::ranges::count_if(trials, [](const Json* trial) { return is_new_failure(*trial); });
  return {{out_of(count_with(trials, "verdict", "pass"), std::ssize(trials)), "trials pass", Tone::good},
          {with_commas(failures), failures == 1 ? "new failure" : "new failures", good_if(failures == 0)}};
}

Headlines difference_headlines(const Results& tensors) {
  const int64_t matches = count_with(tensors, "verdict", "match");
  return {{out_of(matches, std::ssize(tensors)), "tensors match", good_if(matches == std::ssize(tensors))}};
}

Headlines bench_headlines(const Results& rows) {
  Headlines lines{{out_of(count_with(rows, "status", "ok"), std::ssize(rows)), "rows measured", Tone::good}};
  if (const int64_t failed = count_with(rows, "status", "failed"); failed > 0)
    lines.push_back({with_commas(failed), failed == 1 ? "row failed" : "rows failed", Tone::bad});
  const auto disturbed = std::ranges::count_if(rows, [](const Json* row) { return is_disturbed(*row); });
  if (disturbed > 0)
    lines.push_back(
        {with_commas(disturbed), disturbed == 1 ? "row disturbed" : "rows disturbed", Tone::mild});
  return lines;
}

}  // namespace cplab
