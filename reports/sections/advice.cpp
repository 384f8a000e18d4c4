#include "reports/advice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "reports/sections/row_cells.hpp"
#include "reports/sections/sections.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::string strategies_of(const Json& pick) {
  if (pick.at("cp") == 1) return "";
  std::vector<std::string> names = pick.value("tied_with", std::vector<std::string>{});
  names.insert(names.begin(), strategy_of(pick));
  return fmt::format("{}", fmt::join(names, " or "));
}

/// Says what sets a pick apart, as in "smallest that fits; faster than all-gather".
std::string merits_of(const Json& pick, const Json& advice) {
  std::vector<std::string> merits;
  const auto is_at = [&](const char* key) {
    return number_of(advice.at(key), "cp") == number_of(pick, "cp");
  };
  if (is_at("smallest_fit")) merits.emplace_back("smallest that fits");
  if (is_at("fastest") && advice.at("by_cp").size() > 1) merits.emplace_back("fastest");
  if (pick.contains("beats")) {
    const std::vector<std::string> slower = pick.at("beats");
    const std::string lead = pick.contains("tied_with")
                                 ? "faster than"
                                 : fmt::format("{:.2f}x as fast as", pick.value("lead", 1.0));
    merits.push_back(fmt::format("{} {}", lead, slower.front()));
  }
  return fmt::format("{}", fmt::join(merits, "; "));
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

/// Returns the picks that get a line, by CP size. `by_cp` lacks the smallest fit if memory chose that.
Results picks_of(const Json& advice) {
  Results picks;
  if (text_of(advice.at("smallest_fit"), "chosen_by") == "memory")
    picks.push_back(&advice.at("smallest_fit"));
  for (const Json& pick : advice.at("by_cp")) picks.push_back(&pick);
  return picks;
}

/// Makes one sentence for each strategy and reason, with all the CP sizes that it applies to.
std::vector<std::string> passed_over_notes(const Json& summary) {
  std::map<std::pair<std::string, std::string>, std::set<int>> sizes;
  for (const Json& advice : summary) {
    for (const Json& one : advice.value("passed_over", Json::array())) {
      const std::string what = fmt::format("{} by {}", text_of(advice, "op"), text_of(one, "strategy"));
      sizes[{what, text_of(one, "reason")}].insert(one.at("cp").get<int>());
    }
  }
  std::vector<std::string> notes;
  for (const auto& [key, cps] : sizes) {
    notes.push_back(
        fmt::format("Passed over: {} at CP {}, because {}.", key.first, fmt::join(cps, ", "), key.second));
  }
  return notes;
}

std::vector<std::string> pick_notes(const Json& summary) {
  std::set<std::string> providers;
  std::set<std::string> caveats;
  bool has_ties = false;
  bool by_memory = false;
  bool is_modelled = false;
  for (const Json& advice : summary) {
    for (const Json* pick : picks_of(advice)) {
      const bool by_time = pick->at("chosen_by") == "time";
      by_memory = by_memory || !by_time;
      is_modelled = is_modelled || (by_time && pick->at("timing") == "modelled");
      has_ties = has_ties || (by_time && pick->contains("tied_with"));
      for (const Json& caveat : pick->value("caveats", Json::array())) caveats.insert(plain(caveat));
      if (!pick->contains("frameworks")) continue;
      providers.insert(fmt::format("{} by {}: {}", text_of(advice, "op"), text_of(*pick, "strategy"),
                                   text_of(*pick, "frameworks")));
    }
  }
  std::vector<std::string> notes;
  if (is_modelled) notes.emplace_back("A time marked ~ includes modelled communication.");
  if (has_ties) {
    notes.emplace_back(
        "Strategies that are joined by \"or\" are too close in time to tell apart. The figures are the first "
        "one's.");
  }
  if (by_memory) {
    notes.emplace_back(
        "A line with no time was chosen by memory alone, because its rows' times leave out communication or "
        "were disturbed. It names every strategy that fits, and gives the smallest peak.");
  }
  if (!providers.empty()) {
    notes.push_back(
        fmt::format("These figures are for cplab's own kernels. In the frameworks, the strategies are: {}.",
                    fmt::join(providers, "; ")));
  }
  notes.insert(notes.end(), caveats.begin(), caveats.end());
  return notes;
}

void add_lines(Table& table, const Json& advice, const std::string& name) {
  const std::string tokens = with_commas(advice.at("seq_len"));
  const Results picks = picks_of(advice);
  for (const Json* pick : picks) {
    const bool by_time = pick->at("chosen_by") == "time";
    table.add({name, tokens, plain(pick->at("cp")), strategies_of(*pick),
               formatted(*pick, "peak_bytes", format_bytes), by_time ? marked_seconds(*pick) : "",
               by_time ? efficiency_cell(*pick) : ""},
              merits_of(*pick, advice));
  }
  if (!picks.empty()) return;
  table.add({name, tokens},
            advice.contains("passed_over")
                ? "every row that fits was passed over"
                : "no CP size in the sweep both fits in memory and passes its check",
            Tone::mild);
}

}  // namespace

std::vector<std::string> undecided_notes(const Json& report) {
  const Json summary = advise(report);
  if (summary.empty() || std::ranges::any_of(summary, decides_something)) return {};
  const bool is_disturbed = std::ranges::any_of(
      results_of(report, "bench"), [](const Json* row) { return row->value("disturbed", false); });
  std::vector<std::string> notes = passed_over_notes(summary);
  notes.insert(
      notes.begin(),
      fmt::format(
          "These rows do not settle a CP size or a strategy. That takes --memory-limit, or a clear lead "
          "among "
          "several --strategy values in times that include communication (--transport solo --link, or a "
          "device for each rank).{}",
          is_disturbed ? " A disturbed time never counts as a lead." : ""));
  return notes;
}

Sections advice_sections(const Json& report) {
  Json summary = Json::array();
  std::ranges::copy_if(advise(report), std::back_inserter(summary), decides_something);
  if (summary.empty()) return {};
  std::set<std::string> workloads;
  for (const Json* row : results_of(report, "bench")) workloads.insert(workload_of(*row));

  Table table({"operator", ">tokens", ">CP", "strategy", ">peak", ">time ", ">efficiency"});
  for (const Json& advice : summary) add_lines(table, advice, short_name(advice, workloads));

  std::vector<std::string> notes = passed_over_notes(summary);
  if (const std::string limit = formatted(report.at("environment"), "memory_limit", format_bytes);
      !limit.empty())
    notes.push_back(fmt::format("A row fits if no rank uses more than {}.", limit));
  if (std::ranges::any_of(summary, [](const Json& advice) { return advice.contains("preset"); }))
    notes.emplace_back(kPresetCaveat);
  std::ranges::move(pick_notes(summary), std::back_inserter(notes));
  return {{kAdviceHeading, table, notes}};
}

}  // namespace cplab
