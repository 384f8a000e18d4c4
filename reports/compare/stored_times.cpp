#include "reports/compare/stored_times.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/pool.hpp"
#include "reports/results.hpp"
#include "support/statistics.hpp"

namespace cplab::compare {
namespace {

constexpr double kLowPercentile = 0.1;

/// With fewer rows, one row's own change moves the median, which then no longer measures the machine.
constexpr size_t kEnoughRows = 5;

double low_time(const Json& row) {
  return quantile(row.at("samples"), kLowPercentile);
}

void weigh_evidence(Comparison& comparison, double change, int64_t processes, const Gate& gate) {
  if (processes >= kEnoughProcesses || change >= gate.noise || change * gate.noise <= 1) return;
  doubt(comparison, fmt::format("measured in {}; a change this small needs {} on each side",
                                counted(processes, "process"), kEnoughProcesses));
}

/// `drift` is the median row's ratio, where there are enough rows.
void judge_row(Comparison& row, int64_t processes, std::optional<double> drift, const Gate& gate) {
  const double own = row.ratio.value();
  const double relative = own / drift.value_or(1);
  row.ratio = relative;
  row.verdict = verdict_by(relative, gate.stored_time());
  if (row.verdict == Verdict::same) return;
  // Take the smaller of the two changes. Neither the machine's speed nor a change in the other rows explains
  // it.
  const double change = row.verdict == Verdict::worse ? std::min(own, relative) : std::max(own, relative);
  if (verdict_by(change, gate.stored_time()) != row.verdict)
    doubt(row, "this row's time has hardly changed, but the other rows' times have");
  if (!drift && !gate.time && verdict_by(change, gate.all_rows) == Verdict::same)
    doubt(row, "there are too few rows to tell this from a change in the machine's speed");
  weigh_evidence(row, change, processes, gate);
}

}  // namespace

Comparisons compare_times(const std::vector<std::pair<const Json*, const Json*>>& rows, const Gate& gate,
                          const Judge& judge) {
  if (rows.empty()) return {};
  Comparisons found;
  std::vector<double> ratios;
  for (const auto& [before, after] : rows) {
    ratios.push_back(low_time(*after) / low_time(*before));
    found.push_back({name_of_result(*after), "time", low_time(*before), low_time(*after), ratios.back()});
  }
  const double drift = median(ratios);
  Comparison all{.name = "all rows",
                 .metric = "time",
                 .ratio = drift,
                 .verdict = verdict_by(drift, std::min(gate.stored_time(), gate.all_rows)),
                 .note = "the median row"};
  if (verdict_by(drift, gate.all_rows) == Verdict::same)
    doubt(all, "the median row; the machine's speed can vary this much, so use --paired to be sure");

  int64_t fewest = INT64_MAX;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& [before, after] = rows[i];
    const int64_t processes = std::min(processes_of(*before), processes_of(*after));
    fewest = std::min(fewest, processes);
    judge_row(found[i], processes, rows.size() >= kEnoughRows ? std::optional(drift) : std::nullopt, gate);
    if (const auto skip_reason = judge.timing_skip_reason(*before, *after)) {
      doubt(found[i], *skip_reason);
      doubt(all, *skip_reason);
    }
  }
  weigh_evidence(all, drift, fewest, gate);
  found.push_back(all);
  return found;
}

}  // namespace cplab::compare
