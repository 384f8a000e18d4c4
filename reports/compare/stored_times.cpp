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

/// Disturbance only adds time, so it can explain a change only if it was on the slower side.
void doubt_if_disturbed(Comparison& comparison, const std::string& disturbed) {
  const std::string slower = comparison.verdict == Verdict::worse ? "new" : "old";
  if (disturbed == slower || disturbed == "both")
    doubt(comparison, fmt::format("the {} side was disturbed; measure it again on an idle machine", slower));
}

/// `drift` is the median row's ratio, where there are enough rows.
void judge_row(Comparison& row, int64_t processes, std::optional<double> drift, const Gate& gate) {
  const double own = row.ratio.value();
  const double relative = own / drift.value_or(1);
  row.ratio = relative;
  row.verdict = verdict_by(relative, gate.stored_time());
  if (row.verdict == Verdict::same) return;
  doubt_if_disturbed(row, row.disturbed);
  // Take the smaller of the two changes. Neither the machine's speed nor a change in the other rows explains
  // it.
  const double change = row.verdict == Verdict::worse ? std::min(own, relative) : std::max(own, relative);
  if (verdict_by(change, gate.stored_time()) != row.verdict)
    doubt(row, "this row's time has hardly changed, but the other rows' times have");
  if (!drift && !gate.time && verdict_by(change, gate.all_rows) == Verdict::same)
    doubt(row, "there are too few rows to tell this from a change in the machine's speed");
  weigh_evidence(row, change, processes, gate);
}

/// Returns the comparison of two times before it is judged. It has no ratio if their clocks differ.
Comparison unjudged(const Json& before, const Json& after) {
  Comparison row{name_of_result(after), "time", low_time(before), low_time(after)};
  if (is_disturbed(before)) row.disturbed = "old";
  if (is_disturbed(after)) row.disturbed = is_disturbed(before) ? "both" : "new";
  if (before.at("timing") == after.at("timing")) {
    row.ratio = low_time(after) / low_time(before);
  } else {
    row.verdict = Verdict::noisy;
    row.note = fmt::format("the new side has {} time, and the old side has {} time", text_of(after, "timing"),
                           text_of(before, "timing"));
  }
  return row;
}

/// Returns the rows that tell of the machine's speed.
Comparisons drift_rows(Comparisons rows) {
  std::erase_if(rows, [](const Comparison& row) { return !row.ratio; });
  const auto was_disturbed = [](const Comparison& row) { return !row.disturbed.empty(); };
  if (!std::ranges::all_of(rows, was_disturbed)) std::erase_if(rows, was_disturbed);
  return rows;
}

Comparison judge_drift(const Comparisons& rows, const Gate& gate) {
  std::vector<double> ratios;
  for (const Comparison& row : rows) ratios.push_back(row.ratio.value());
  const double drift = median(ratios);
  Comparison all{.name = "all rows",
                 .metric = "time",
                 .ratio = drift,
                 .verdict = verdict_by(drift, std::min(gate.stored_time(), gate.all_rows)),
                 .note = "the median row"};
  for (const Comparison& row : rows) doubt_if_disturbed(all, row.disturbed);
  if (verdict_by(drift, gate.all_rows) == Verdict::same)
    doubt(all, "the median row; the machine's speed can vary this much, so use --paired to be sure");
  return all;
}

}  // namespace

Comparisons compare_times(const std::vector<std::pair<const Json*, const Json*>>& rows, const Gate& gate,
                          const Judge& judge) {
  if (judge.differs_in(Difference::Kind::cache)) return {};
  Comparisons found;
  for (const auto& [before, after] : rows) found.push_back(unjudged(*before, *after));
  const Comparisons steady = drift_rows(found);
  if (steady.empty()) return found;
  Comparison all = judge_drift(steady, gate);

  int64_t fewest = INT64_MAX;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!found[i].ratio) continue;
    const int64_t processes = std::min(processes_of(*rows[i].first), processes_of(*rows[i].second));
    fewest = std::min(fewest, processes);
    judge_row(found[i], processes, steady.size() >= kEnoughRows ? all.ratio : std::nullopt, gate);
  }
  weigh_evidence(all, all.ratio.value(), fewest, gate);
  found.push_back(all);
  for (Comparison& one : found) {
    if (judge.machines_differ()) doubt(one, "the hardware or set-up differs");
  }
  return found;
}

}  // namespace cplab::compare
