#include "bench/resume.hpp"

#include <fmt/format.h>

#include "reports/conditions.hpp"
#include "reports/results.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"

namespace cplab::bench {
namespace {

/// None if the file is anything but an unfinished sweep with rows.
std::optional<SavedReport> unfinished_sweep(const std::string& path) {
  try {
    SavedReport saved = read_report(path);
    if (saved.json.at("status") == "error" && !results_of(saved.json, "bench").empty()) return saved;
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

SavedReport report_to_resume(const std::vector<std::string>& paths) {
  SavedReport first = read_report(paths.front());
  const std::optional<SavedReport> second = paths.size() > 1 ? unfinished_sweep(paths.back()) : std::nullopt;
  const auto started = [](const SavedReport& saved) {
    return text_of(saved.json.at("environment"), "started");
  };
  if (second && (first.json.at("results").empty() || started(*second) > started(first))) return *second;
  return first;
}

void require_none_unfinished(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (!unfinished_sweep(path)) continue;
    throw InputError(
        fmt::format("{} holds the rows of an unfinished sweep, and this run measures none.", path),
        "Give --json another file, or leave it out.");
  }
}

void take_rows(const Json& saved, const BenchOptions& options, Report& report) {
  const Json& results = saved.at("results");
  if (saved.at("command") != "bench" ||
      !std::ranges::all_of(results, [](const Json& result) { return result.at("type") == "bench"; })) {
    throw InputError("it is not the report of a sweep.", "Give --json another file, or leave out --resume.");
  }
  if (results.empty()) return;
  const std::vector<Difference> changes = differences(saved.at("environment"), report.environment());
  if (!changes.empty()) {
    throw InputError(
        fmt::format("its rows were measured under other conditions: {}.", changes.front().describe()),
        "Resume on the same machine with the same flags, or start a new report.");
  }
  report.describe({{"resumed", saved.at("environment").value("started", "")}});
  for (const char* key : {"copy_bytes_per_second", "matmul_flops_per_second"}) {
    if (const auto rate = number_of(saved.at("environment"), key)) report.describe({{key, *rate}});
  }
  for (const Json& result : results) report.add(result, options.is_finding(result));
}

void resume(const BenchOptions& options, Report& report, const std::function<void()>& load) {
  Cluster* const cluster = options.spawn_options.cluster;
  if (cluster == nullptr) return load();
  const std::string rows = cluster->rendezvous("the rows to resume from", "", [&](const auto& /*all*/) {
    load();
    return one_line(report.to_json().at("results"));
  });
  if (cluster->leads()) return;
  for (const Json& result : Json::parse(rows)) report.add(result);
}

}  // namespace cplab::bench
