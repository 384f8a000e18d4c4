#include "reports/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// A smaller lead is within the noise between two runs of one strategy, so the runner-up is named too.
constexpr double kClearLead = 1.05;

std::string choice_of(const Json& pick) {
  std::string text = "CP " + plain(pick.at("cp"));
  if (pick.at("cp") != 1 && !pick.at("strategy").is_null()) text += " by " + text_of(pick, "strategy");
  if (number_of(pick, "lead").value_or(kClearLead) < kClearLead) text += " or " + text_of(pick, "runner_up");
  return text;
}

/// Returns a workload's name up to its colon, or all of it if another workload begins in the same way.
std::string short_name(const Json& advice, const std::set<std::string>& workloads) {
  const std::string workload = text_of(advice, "workload");
  const std::string start = workload.substr(0, workload.find(':') + 1);
  const bool is_alone =
      std::ranges::count_if(workloads, [&](auto& other) { return other.starts_with(start); }) == 1;
  return (is_alone ? start.substr(0, start.size() - 1) : workload) +
         (advice.at("kernel") == "stock" ? " (stock)" : "");
}

}  // namespace

Sections advice_sections(const Json& report) {
  const Json summary = advise(results_of(report, "bench"));
  if (summary.empty()) return {};
  std::set<std::string> workloads;
  for (const Json& advice : summary) workloads.insert(text_of(advice, "workload"));

  Table table({"operator", ">tokens", "smallest that fits", ">peak", ">time ", "fastest", ">peak", ">time "});
  std::set<std::string> providers;
  std::set<std::string> timings;
  for (const Json& advice : summary) {
    std::vector<std::string> cells{short_name(advice, workloads), with_commas(advice.at("seq_len"))};
    for (const char* key : {"smallest_fit", "fastest"}) {
      const Json& pick = advice.at(key);
      if (pick.is_null()) continue;
      cells.insert(cells.end(),
                   {choice_of(pick), formatted(pick, "peak_bytes", format_bytes), marked_seconds(pick)});
      timings.insert(text_of(pick, "timing"));
      if (pick.contains("frameworks")) {
        providers.insert(fmt::format("{} by {}: {}", text_of(advice, "op"), text_of(pick, "strategy"),
                                     text_of(pick, "frameworks")));
      }
    }
    table.add(cells, advice.at("fastest").is_null()
                         ? "no CP size in the sweep both fits in memory and passes its check"
                         : "");
  }

  const std::string limit = formatted(report.at("environment"), "memory_limit", format_bytes);
  std::vector<std::string> notes{limit.empty()
                                     ? "No --memory-limit was given, so every row that ran counts as fitting."
                                     : fmt::format("A row fits if no rank uses more than {}.", limit)};
  if (std::ranges::any_of(summary, [](const Json& advice) { return advice.contains("preset"); }))
    notes.emplace_back(kPresetCaveat);
  if (timings.contains("compute")) {
    notes.emplace_back(
        "A time marked * is compute time only. It leaves out communication, so it favours large CP sizes and "
        "the strategies that send the most.");
  }
  if (!providers.empty()) {
    notes.push_back(fmt::format(
        "These times are for cplab's own kernels. The same strategies exist in these frameworks: {}.",
        fmt::join(providers, "; ")));
  }
  return {{kAdviceHeading, table, notes}};
}

}  // namespace cplab
