#include "reports/compare/stored.hpp"

#include <algorithm>
#include <map>

#include "reports/compare/stored_times.hpp"
#include "reports/pool.hpp"
#include "reports/results.hpp"
#include "reports/saved.hpp"

namespace cplab::compare {
namespace {

/// The rows, cases, trials and dumped tensors of the reports on one side that have the same setup.
class Side {
 public:
  void add(const Json& report) {
    // A sweep's environment has the seed of its rows, and a case's may have none.
    if (environment_.is_null() || !results_of(report, "bench").empty())
      environment_ = report.at("environment");
    for (const Json& result : report.at("results")) {
      if (is_compared(result)) add_result(result);
    }
  }

  static bool is_compared(const Json& result) {
    return result.at("type") == "bench" || result.at("type") == "trial" ||
           result.at("type") == "difference" || (result.at("type") == "case" && result.contains("verdict"));
  }

  const Json& environment() const { return environment_; }
  const std::vector<Json>& results() const { return results_; }

  const Json* find(const Json& like) const {
    const auto place = places_.find(key_of(like));
    return place == places_.end() ? nullptr : &results_[place->second];
  }

 private:
  static std::string key_of(const Json& result) { return text_of(result, "type") + name_of_result(result); }

  void add_result(const Json& result) {
    const auto [place, is_new] = places_.emplace(key_of(result), results_.size());
    if (is_new) return results_.push_back(result);
    Json& known = results_[place->second];
    if (result.at("type") == "bench") {
      known = pooled(known, result);
    } else if (known.at("verdict") == "reproduced" || known.at("verdict") == "pass" ||
               known.at("verdict") == "match") {
      known = result;
    }
  }

  Json environment_;
  std::vector<Json> results_;
  std::map<std::string, size_t> places_;
};

bool has_rows_timed(const SavedReport& report, std::string_view cache) {
  return cache_of(report.json.at("environment")) == cache && !results_of(report.json, "bench").empty();
}

bool mixes_caches(const std::vector<SavedReport>& reports) {
  return std::ranges::any_of(reports, [](const SavedReport& one) { return has_rows_timed(one, "cold"); }) &&
         std::ranges::any_of(reports, [](const SavedReport& one) { return has_rows_timed(one, "warm"); });
}

bool is_from_diff(const SavedReport& report) {
  return report.json.at("command") == "diff";
}

/// With `by_cache`, rows that were timed cold make a setup of their own, and are not pooled with warm ones.
/// With `by_file`, each of diff's reports does, because different jobs give their tensors the same names.
std::map<std::string, Side> sides_of(const std::vector<SavedReport>& reports, bool by_cache, bool by_file) {
  std::map<std::string, Side> sides;
  for (const SavedReport& report : reports) {
    if (std::ranges::none_of(report.json.at("results"), Side::is_compared)) continue;
    const char* cache = by_cache && has_rows_timed(report, "cold") ? ", cold" : "";
    std::string setup = setup_of(report.json.at("environment")) + cache;
    if (is_from_diff(report))
      setup = by_file ? std::filesystem::path(report.path).filename().string() : "diff";
    sides[setup].add(report.json);
  }
  return sides;
}

/// Compares the results of one setup. Sets `overlaps` if the two sides have a result in common.
Comparisons compare_sides(const Side& before, const Side& after, const Gate& gate, bool& overlaps) {
  const Judge judge(gate, before.environment(), after.environment());
  Comparisons found =
      before.results().empty() || after.results().empty() ? Comparisons{} : judge.conditions();
  std::vector<std::pair<const Json*, const Json*>> timed;
  for (const Json& result : after.results()) {
    const Json* earlier = before.find(result);
    if (earlier == nullptr) {
      found.push_back(appeared(result));
      continue;
    }
    overlaps = true;
    std::ranges::move(judge.results(*earlier, result), std::back_inserter(found));
    if (text_of(*earlier, "status") == "ok" && text_of(result, "status") == "ok")
      timed.emplace_back(earlier, &result);
  }
  std::ranges::move(compare_times(timed, gate, judge), std::back_inserter(found));
  for (const Json& result : before.results()) {
    if (after.find(result) == nullptr) found.push_back(vanished(result));
  }
  return found;
}

}  // namespace

void compare_stored(const std::string& old_path, const std::string& new_path, const Gate& gate,
                    Report& report) {
  const std::vector<SavedReport> old_reports = read_reports(old_path);
  const std::vector<SavedReport> new_reports = read_reports(new_path);
  Comparisons all;
  for (const auto& [path, saved] : new_reports) {
    if (saved.at("status") == "error" && saved.at("command") != "compare")
      all.push_back(
          {path, "status", nullptr, "error", std::nullopt, Verdict::worse, text_of(saved, "error")});
  }
  const bool cut_short = !all.empty();

  bool overlaps = false;
  using_saved(old_path + " or " + new_path, [&] {
    const bool by_cache = mixes_caches(old_reports) || mixes_caches(new_reports);
    const bool by_file = std::ranges::count_if(old_reports, is_from_diff) > 1 ||
                         std::ranges::count_if(new_reports, is_from_diff) > 1;
    std::map<std::string, Side> before = sides_of(old_reports, by_cache, by_file);
    std::map<std::string, Side> after = sides_of(new_reports, by_cache, by_file);
    if (before.size() == 1 && after.size() == 1) before = {{after.begin()->first, before.begin()->second}};
    for (const auto& entry : before) after[entry.first];
    for (const auto& [setup, side] : after) {
      for (Comparison& one : compare_sides(before[setup], side, gate, overlaps)) {
        if (after.size() > 1) one.name += " (" + setup + ")";
        all.push_back(std::move(one));
      }
    }
  });
  require_overlap(overlaps || cut_short);
  report.describe({{"comparison", describe(gate, /*paired=*/false, old_path, new_path)}});
  record(all, gate, report);
}

}  // namespace cplab::compare
