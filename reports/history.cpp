#include "reports/history.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "reports/conditions.hpp"
#include "reports/output_file.hpp"
#include "reports/results.hpp"

namespace cplab {
namespace {

const Json& environment_of(const SavedReport& report) {
  return report.json.at("environment");
}

std::string started(const SavedReport& report) {
  return text_of(environment_of(report), "started");
}

/// Identifies a result across reports. The key includes the setup, so that a row under --transport solo does
/// not supersede the same row on threads.
std::string key_of(const SavedReport& report, const Json& result) {
  const std::string type = text_of(result, "type");
  if (type == "layout") return one_line(result);
  return one_line(
      {type, name_of_result(result), text_of(result, "metric"), setup_of(environment_of(report))});
}

Json point_of(const SavedReport& report, const Json& result) {
  Json point{{"started", started(report)}};
  for (const char* key : {"verdict", "status", "seconds", "peak_bytes", "timing", "disturbed"}) {
    if (result.contains(key)) point[key] = result.at(key);
  }
  if (result.at("type") == "bench") point["cache"] = cache_of(environment_of(report));
  return point;
}

Json trends_of(const std::vector<SavedReport>& reports) {
  std::vector<Json> trends;
  std::map<std::string, size_t> places;
  for (const SavedReport& report : reports) {
    for (const Json& result : report.json.at("results")) {
      if (result.at("type") != "bench" && !(result.at("type") == "case" && result.contains("verdict")))
        continue;
      const auto [place, is_new] = places.emplace(key_of(report, result), trends.size());
      if (is_new)
        trends.push_back({{"type", "trend"}, {"of", result.at("type")}, {"name", name_of_result(result)}});
      if (result.contains("op")) trends[place->second]["op"] = result.at("op");
      trends[place->second]["points"].push_back(point_of(report, result));
    }
  }
  std::erase_if(trends, [](const Json& trend) { return trend.at("points").size() < 2; });
  return trends;
}

/// Where a run's rows and a comparison of them are shown together, the environment is the run's. A report
/// with no rows leaves in place what an earlier one said about how its rows were measured.
void take_environment(Json& whole, const Json& report) {
  const Json earlier = whole["environment"];
  const Json comparison = earlier.value("comparison", Json());
  if (report.at("command") != "compare" || earlier.empty()) whole["environment"] = report.at("environment");
  for (const char* key :
       {"cache", "memory_limit", "modelled_link", "copy_bytes_per_second", "matmul_flops_per_second"}) {
    if (earlier.contains(key) && results_of(report, "bench").empty())
      whole["environment"][key] = earlier.at(key);
  }
  const Json latest = report.at("environment").value("comparison", comparison);
  if (!latest.is_null()) whole["environment"]["comparison"] = latest;
}

/// Merges a report's status into `whole`. `kept` are its results that no later report supersedes, and a
/// failure counts only if it is among them.
void take_status(Json& whole, const Json& report, const Json& kept) {
  const bool is_whole = kept.size() == report.at("results").size();
  const auto has_failed = [](const Json& result) {
    const std::string state = state_of(result);
    return state == "failed" || state == "fix_failed" || state == "not_reproduced" || state == "mismatch" ||
           is_new_failure(result);
  };
  if (is_whole && report.at("status") == "error")
    whole.update({{"status", "error"}, {"error", text_of(report, "error")}});
  const bool fails = (is_whole && report.at("status") == "fail") || std::ranges::any_of(kept, has_failed);
  if (fails && whole["status"] == "pass") whole["status"] = "fail";
}

/// A conclusion is about one run's tensors, so it is kept only if those are exactly the tensors that are
/// shown.
void take_conclusion(Json& whole, const std::vector<SavedReport>& reports) {
  const Results shown = results_of(whole, "difference");
  const auto are_equal = [](const Json* one, const Json* other) { return *one == *other; };
  for (const SavedReport& report : reports) {
    if (!report.json.contains("conclusion") ||
        !std::ranges::equal(results_of(report.json, "difference"), shown, are_equal))
      continue;
    whole["conclusion"] = report.json.at("conclusion");
    return;
  }
}

/// Returns, for each report, the results that no later report has. A report that is wholly superseded gets no
/// value.
std::vector<std::optional<Json>> latest_results(const std::vector<SavedReport>& reports,
                                                const std::set<std::string>& history) {
  std::set<std::string> seen;
  std::set<std::string> commands;
  std::vector<std::optional<Json>> kept(reports.size());
  for (size_t i = reports.size(); i-- > 0;) {
    if (history.contains(reports[i].path)) continue;
    const Json& results = reports[i].json.at("results");
    Json own = Json::array();
    std::set<std::string> keys;
    for (const Json& result : results) {
      const std::string key = key_of(reports[i], result);
      if (!seen.contains(key) && result.at("type") != "trend") own.push_back(result);
      keys.insert(key);
    }
    seen.merge(keys);
    const bool is_latest = commands.insert(reports[i].json.at("command")).second;
    const bool is_comparison = reports[i].json.at("command") == "compare";
    if (is_comparison || results.empty() ? is_latest : !own.empty()) kept[i] = std::move(own);
  }
  return kept;
}

}  // namespace

Json combine(std::vector<SavedReport> reports, std::vector<SavedReport> history) {
  if (reports.size() == 1 && history.empty()) return std::move(reports.front().json);
  std::set<std::string> history_paths;
  for (SavedReport& report : history) {
    const auto is_it = [&](const SavedReport& other) { return is_same_file(other.path, report.path); };
    if (std::ranges::any_of(reports, is_it)) continue;
    history_paths.insert(report.path);
    reports.push_back(std::move(report));
  }
  std::ranges::stable_sort(reports, {}, started);
  std::vector<std::optional<Json>> kept = latest_results(reports, history_paths);

  Json whole{{"schema_version", reports.back().json.at("schema_version")},
             {"command", "report"},
             {"status", "pass"},
             {"environment", Json::object()},
             {"sources", Json::array()},
             {"results", Json::array()}};
  for (size_t i = 0; i < reports.size(); ++i) {
    const Json& report = reports[i].json;
    whole["sources"].push_back({{"path", reports[i].path},
                                {"command", report.at("command")},
                                {"status", report.at("status")},
                                {"started", started(reports[i])},
                                {"hardware", environment_of(reports[i]).at("hardware")},
                                {"current", kept[i].has_value()}});
    if (!kept[i]) continue;
    take_environment(whole, report);
    take_status(whole, report, *kept[i]);
    for (Json& result : *kept[i]) whole["results"].push_back(std::move(result));
  }
  take_conclusion(whole, reports);
  if (whole["environment"].empty()) whole["environment"] = environment_of(reports.back());
  for (Json& trend : trends_of(reports)) whole["results"].push_back(std::move(trend));
  return whole;
}

}  // namespace cplab
