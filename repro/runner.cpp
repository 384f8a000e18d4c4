#include "repro/runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "repro/faults/faults.hpp"
#include "repro/trial_json.hpp"
#include "runtime/placement.hpp"
#include "runtime/processes/cluster.hpp"
#include "step/hooks.hpp"
#include "step/scenario_json.hpp"
#include "step/trial.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

const char* verdict_of(const Case& item, const Trial& broken, const Trial& fixed) {
  if (fixed.outcome != Outcome::pass) return "fix_failed";
  return meets_expectation(item, broken) ? "reproduced" : "not_reproduced";
}

Json run_case(const Case& item, const SpawnOptions& options, Progress& progress) {
  Json result = describe_case(item);
  std::optional<Job> job;
  std::optional<Judge> judge;
  const auto run = [&](const std::string& name, const Scenario& scenario, const Hooks& hooks) {
    progress.stage(name + " run");
    const double start = wall_seconds();
    const Json keys = to_json(scenario);
    if (!job || to_json(job->scenario) != keys) judge.emplace(job.emplace(scenario), *options.device);
    Trial trial = run_trial(job.value(), hooks, options, judge.value(),
                            [&](const std::string& stage) { progress.stage(name + " run, " + stage); });
    result[name] = to_json(trial);
    result[name]["seconds"] = wall_seconds() - start;
    if (keys != result["scenario"]) result[name]["scenario"] = keys;
    return trial;
  };
  const Trial broken = run("broken", item.broken_scenario(), hooks_with(item.faults));
  const Trial fixed = run("fixed", item.fixed_scenario(), Hooks());
  result["verdict"] = verdict_of(item, broken, fixed);
  return result;
}

Json run_or_skip(const Case& item, const SpawnOptions& options, Progress& progress) {
  if (options.cluster != nullptr && item.expected_outcome == Outcome::hang) {
    // Only thread ranks can detect every deadlock at once, and carry on afterwards.
    return Json::parse(options.cluster->rendezvous("a case that hangs", "", [&](const auto& /*all*/) {
      Json result = run_or_skip(item, options.on_threads(), progress);
      result["transport"] = "threads";
      return one_line(result);
    }));
  }
  const std::optional<std::string> reason = skip_reason(item, options);
  if (!reason) return run_case(item, options, progress);
  Json result = describe_case(item);
  result["verdict"] = "skipped";
  result["reason"] = *reason;
  return result;
}

/// Names the case, with a digest of everything that decides its runs. Processes compare this text to make
/// sure that they are all about to run the same thing.
std::string purpose_of(const Case& item) {
  std::string all = Json{to_json(item.broken_scenario()), to_json(item.fixed_scenario()), item.faults}.dump();
  for (size_t i = 0; item.records && i < item.records->size(); ++i)
    all += std::to_string(std::hash<std::string>()((*item.records)[i].sequence));
  return fmt::format("the case {} (digest {:08x})", item.id,
                     static_cast<uint32_t>(std::hash<std::string>()(all)));
}

}  // namespace

bool meets_expectation(const Case& item, const Trial& broken) {
  if (broken.outcome != item.expected_outcome) return false;
  const Json place = broken.location ? to_json(*broken.location) : Json::object();
  for (const auto& [key, value] : item.expected_place.items()) {
    if (place.value(key, Json()) != value) return false;
  }
  const std::string wanted = item.expected_message.value_or("");
  const auto says_it = [&](const std::string& message) { return message.find(wanted) != std::string::npos; };
  return says_it(broken.message) || std::ranges::any_of(broken.ranks, says_it, &RankOutcome::message);
}

void run_cases(const std::vector<Case>& cases, const CaseOptions& options, Report& report) {
  for (const Case& item : cases) require_memory_unless_skipped(item, options.spawn_options);
  Progress progress(std::ssize(cases), options.quiet);
  for (const Case& item : cases) {
    progress.next(item.id);
    if (options.spawn_options.cluster != nullptr) options.spawn_options.cluster->rendezvous(purpose_of(item));
    report_case(options.reduce ? options.reduce(item, options.spawn_options, progress) : item, options,
                progress, report);
  }
}

void report_case(const Case& item, const CaseOptions& options, Progress& progress, Report& report) {
  if (options.keep) options.keep(item);
  Json result = run_or_skip(item, options.spawn_options, progress);
  const bool finding =
      result["verdict"] == "skipped" ? options.fail_on_skip : result["verdict"] != "reproduced";
  report.add(std::move(result), finding);
  report.checkpoint();
  options.spawn_options.device->release_memory();
}

void require_memory_unless_skipped(const Case& item, const SpawnOptions& options) {
  if (skip_reason(item, item.expected_outcome == Outcome::hang ? options.on_threads() : options)) return;
  require_memory_for(item);
}

std::optional<std::string> skip_reason(const Case& item, const SpawnOptions& options) {
  for (const Scenario& scenario : {item.broken_scenario(), item.fixed_scenario()}) {
    if (auto reason = placement_skip_reason(static_cast<int>(scenario.computing_ranks().size()), options))
      return reason;
    if (auto reason = scenario.skip_reason(!options.device->is_cpu())) return reason;
  }
  return std::nullopt;
}

}  // namespace cplab
