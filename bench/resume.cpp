#include "bench/resume.hpp"

#include <fmt/format.h>

#include "reports/conditions.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"

namespace cplab::bench {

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
  for (const Json& result : results) report.add(result, options.is_finding(result));
}

void resume(const BenchOptions& options, Report& report, const std::function<void()>& load) {
  Cluster* const cluster = options.launch.cluster;
  if (cluster == nullptr) return load();
  const std::string rows = cluster->meet("the rows to resume from", "", [&](const auto& /*all*/) {
    load();
    return one_line(report.to_json().at("results"));
  });
  if (cluster->leads()) return;
  for (const Json& result : Json::parse(rows)) report.add(result);
}

}  // namespace cplab::bench
