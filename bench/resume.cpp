#include "bench/resume.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/conditions.hpp"
#include "reports/pool.hpp"
#include "reports/results.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"

namespace cplab::bench {
namespace {

/// Reads the file if it is an unfinished sweep with rows, and otherwise returns nothing.
std::optional<SavedReport> unfinished_sweep(const std::string& path) {
  try {
    SavedReport saved = read_report(path);
    if (saved.json.at("status") == "error" && !results_of(saved.json, "bench").empty()) return saved;
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Returns the value of the last `flag=VALUE` among `words`.
std::optional<std::string> last_value(const std::vector<std::string>& words, const std::string& flag) {
  std::optional<std::string> value;
  for (const std::string& word : words) {
    if (word.starts_with(flag + "=")) value = word.substr(flag.size() + 1);
  }
  return value;
}

/// Returns the settings that shape a sample and that differ between the two environments.
std::vector<Difference> sampling_differences(const Json& before, const Json& after) {
  std::vector<Difference> found;
  const auto compare_by = [&](const std::string& what, const std::function<std::string(const Json&)>& value) {
    if (value(before) != value(after))
      found.push_back({Difference::Kind::other, what, value(before), value(after)});
  };
  for (const char* flag :
       {"--benchmark_min_time", "--benchmark_min_warmup_time", "--benchmark_repetitions"}) {
    compare_by(flag, [&](const Json& environment) {
      std::string value =
          last_value(environment.value("arguments", std::vector<std::string>()), flag).value_or("unset");
      if (value.ends_with('s')) value.pop_back();  // A time means the same with or without its unit.
      return value;
    });
  }
  compare_by("NCCL's environment", [](const Json& environment) {
    return one_line(environment.value("nccl_settings", Json::object()));
  });
  return found;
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

std::vector<std::string> resume_caveats(const Json& saved, const std::vector<Row>& rows,
                                        const BenchOptions& options, const Json& environment) {
  std::vector<std::string> caveats;
  const Results kept = results_of(saved, "bench");
  if (kept.empty()) return caveats;
  const auto add_for = [&](const std::function<bool(const Json&)>& applies, const std::string& what) {
    const int64_t count = std::ranges::count_if(kept, [&](const Json* row) { return applies(*row); });
    if (count > 0)
      caveats.push_back(
          fmt::format("{} {} {}.", counted(count, "kept row"), count == 1 ? "was" : "were", what));
  };
  const auto is_timed = [](const Json& row) { return number_of(row, "seconds").has_value(); };

  // The rows' own samples say how many rounds they had, even if a sweep file or an earlier --resume set that.
  const int64_t repetitions =
      parse_size("--benchmark_repetitions",
                 last_value(options.benchmark_flags, "--benchmark_repetitions").value_or("1"));
  const int64_t wanted =
      options.rounds_per_row() * check_range("--benchmark_repetitions", repetitions, 1, INT32_MAX);
  const auto samples = [&](const Json& row) {
    return is_timed(row) ? std::ssize(row.at("samples")) / std::max<int64_t>(processes_of(row), 1) : wanted;
  };
  std::set<int64_t> other_counts;
  for (const Json* row : kept) other_counts.insert(samples(*row));
  other_counts.erase(wanted);
  for (const int64_t count : other_counts) {
    add_for([&](const Json& row) { return samples(row) == count; },
            fmt::format("measured with {} in each process, but --rounds {} gives {}",
                        counted(count, "sample"), options.rounds_per_row(), wanted));
  }
  // A row from fewer processes needs no caveat, because add_processes makes up the difference.
  add_for([&](const Json& row) { return is_timed(row) && processes_of(row) > options.processes; },
          fmt::format("measured in more processes than --processes {}", options.processes));
  add_for(
      [&](const Json& row) { return is_timed(row) && options.keeps_timelines && !row.contains("timelines"); },
      "measured without --trace, and will be missing from the trace");
  std::set<std::string> names;
  for (const Row& row : rows) names.insert(row.name());
  add_for([&](const Json& row) { return !names.contains(text_of(row, "name")); },
          "measured for axes or shapes that this sweep does not have");
  for (const Difference& change : sampling_differences(saved.at("environment"), environment))
    caveats.push_back(
        fmt::format("the kept rows were measured with another setting: {}.", change.describe()));
  return caveats;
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
