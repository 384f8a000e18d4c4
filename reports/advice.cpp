#include "reports/advice.hpp"

#include <algorithm>
#include <cmath>

#include "reports/frameworks.hpp"

namespace cplab {
namespace {

/// Two runs of one strategy can differ by this much, however steady each one's samples are.
constexpr double kClearLead = 1.05;

/// A standard normal variable exceeds this with a probability of 5%.
constexpr double kSignificantScore = 1.645;

double seconds_of(const Json* row) {
  return row->at("seconds");
}

int cp_size_of(const Json* row) {
  return row->at("cp");
}

/// One process's samples share its luck, so each process counts once wherever there are enough of them.
std::vector<double> independent_times(const Json& row) {
  return row.at(row.value("process_seconds", Json::array()).size() >= 3 ? "process_seconds" : "samples");
}

/// Applies a one-sided Mann-Whitney test. It takes at least three times on each side to pass.
bool is_clearly_faster(const Json& fast, const Json& slow) {
  const std::vector<double> ours = independent_times(fast);
  const std::vector<double> theirs = independent_times(slow);
  if (seconds_of(&slow) < kClearLead * seconds_of(&fast) || std::min(ours.size(), theirs.size()) < 3)
    return false;
  double wins = 0;
  for (const double own : ours)
    wins += static_cast<double>(std::ranges::count_if(theirs, [&](double other) { return own < other; }));
  const auto pairs = static_cast<double>(ours.size() * theirs.size());
  const double deviation = std::sqrt(pairs * static_cast<double>(ours.size() + theirs.size() + 1) / 12);
  return wins - pairs / 2 >= kSignificantScore * deviation;
}

/// A compute time favours whatever sends the most, and a disturbed row may be faster than it looks.
bool times_can_decide(const Results& rows) {
  return std::ranges::all_of(rows, [&](const Json* row) {
    return row->at("timing") != "compute" && row->at("timing") == rows.front()->at("timing") &&
           !is_disturbed(*row);
  });
}

/// Picks one of the rows of one CP size, which are sorted by time. If their times cannot decide, it takes the
/// row that needs the least memory.
Json pick_among(const Results& rows) {
  const bool by_time = times_can_decide(rows);
  const Json& best =
      by_time ? *rows.front()
              : *std::ranges::min(rows, {}, [](const Json* row) { return number_of(*row, "peak_bytes"); });
  Json json{{"name", best.at("name")}};
  for (const char* key : {"strategy", "inner_cp", "cp", "seconds", "timing", "peak_bytes", "efficiency",
                          "efficiency_interval", "disturbed"}) {
    if (best.contains(key)) json[key] = best.at(key);
  }
  json["chosen_by"] = by_time ? "time" : "memory";
  const FrameworkSupport support = framework_support(best);
  if (!support.who.empty()) json["frameworks"] = support.who;
  for (const Json* row : rows) {
    // One rank exchanges nothing, so its strategies are all the same.
    if (cp_size_of(row) == 1) break;
    const bool is_other = strategy_of(*row) != strategy_of(best);
    if (is_other && by_time && !json.contains("runner_up"))
      json.update({{"runner_up", row->at("strategy")}, {"lead", seconds_of(row) / seconds_of(&best)}});
    if (is_other && by_time && is_clearly_faster(best, *row)) {
      json["beats"].push_back(strategy_of(*row));
      continue;
    }
    if (is_other) json["tied_with"].push_back(strategy_of(*row));
    for (const std::string& caveat : framework_support(*row).caveats) {
      if (std::ranges::count(json["caveats"], Json(caveat)) == 0) json["caveats"].push_back(caveat);
    }
  }
  return json;
}

/// Returns the rows that ran within the memory limit and that their framework accepts, sorted by time. Lists
/// those that it refuses in `advice`.
Results candidates_among(const Results& rows, std::optional<double> memory_limit, Json& advice) {
  Results candidates;
  for (const Json* row : rows) {
    if (row->at("status") != "ok" || (memory_limit && number_of(*row, "peak_bytes") > memory_limit)) continue;
    const FrameworkSupport support = framework_support(*row);
    // A preset names a model, and so its framework. Without one, the user may be writing the strategy.
    if (support.refusal.empty() || (!support.exists && !advice.contains("preset"))) {
      candidates.push_back(row);
    } else {
      advice["passed_over"].push_back(
          {{"strategy", strategy_of(*row)}, {"cp", row->at("cp")}, {"reason", support.refusal}});
    }
  }
  std::ranges::stable_sort(candidates, {}, seconds_of);
  return candidates;
}

Json advise_on(const Results& rows, std::optional<double> memory_limit) {
  const Json& any = *rows.front();
  Json json{{"workload", workload_of(any)}, {"op", any.at("op")},      {"kernel", any.at("kernel")},
            {"seq_len", any.at("seq_len")}, {"smallest_fit", nullptr}, {"fastest", nullptr}};
  if (any.at("shape").contains("preset")) json["preset"] = any.at("shape").at("preset");
  // A row can also be over budget because it has filled a GPU.
  json["memory_limited"] = memory_limit.has_value() || std::ranges::any_of(rows, [](const Json* row) {
                             return row->at("status") == "over_budget";
                           });
  json["by_cp"] = Json::array();
  const Results candidates = candidates_among(rows, memory_limit, json);
  if (candidates.empty()) return json;

  std::vector<ResultGroup> sizes = group_by(candidates, [](const Json& row) { return plain(row.at("cp")); });
  if (times_can_decide(candidates) &&
      (sizes.size() == 1 || is_clearly_faster(*sizes[0].results.front(), *sizes[1].results.front())))
    json["fastest"] = pick_among(sizes[0].results);
  std::ranges::sort(sizes, {}, [](const ResultGroup& size) { return cp_size_of(size.results.front()); });
  if (json["memory_limited"] == true) json["smallest_fit"] = pick_among(sizes[0].results);
  for (const ResultGroup& size : sizes) {
    if (times_can_decide(size.results)) json["by_cp"].push_back(pick_among(size.results));
  }
  return json;
}

}  // namespace

Json advise(const Json& report) {
  Results tried = results_of(report, "bench");
  std::erase_if(tried, [](const Json* row) {
    return row->at("status") == "skipped" || row->at("op") == "shard" || row->at("op") == "merge" ||
           is_foreign(*row);
  });
  Json summary = Json::array();
  const auto key = [](const Json& row) {
    return workload_of(row) + one_line({row.at("kernel"), row.at("seq_len"), row.at("shape")});
  };
  for (const auto& [unused, alike] : group_by(tried, key)) {
    if (alike.size() > 1 || alike.front()->at("shape").contains("preset"))
      summary.push_back(advise_on(alike, number_of(report.at("environment"), "memory_limit")));
  }
  return summary;
}

bool decides_something(const Json& advice) {
  if (advice.at("memory_limited") == true) return true;
  const Json& picks = advice.at("by_cp");
  const Json& fastest = advice.at("fastest");
  if (!fastest.is_null() && fastest.at("cp") != picks.back().at("cp")) return true;
  const Json refused = advice.value("passed_over", Json::array());
  return std::ranges::any_of(picks, [&](const Json& pick) {
    const bool has_refused_rival =
        std::ranges::any_of(refused, [&](const Json& other) { return other.at("cp") == pick.at("cp"); });
    return has_refused_rival || pick.contains("beats");
  });
}

}  // namespace cplab
