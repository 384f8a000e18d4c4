#include "repro/runner.hpp"

#include <algorithm>

#include "repro/faults/faults.hpp"
#include "repro/trial_json.hpp"
#include "runtime/machine.hpp"
#include "step/scenario_json.hpp"
#include "step/trial.hpp"
#include "support/progress.hpp"

namespace cplab {
namespace {

bool meets_expectation(const Case& item, const Trial& broken) {
  if (broken.outcome != item.expected_outcome) return false;
  const std::string wanted = item.expected_message.value_or("");
  const auto says_it = [&](const std::string& message) { return message.find(wanted) != std::string::npos; };
  return says_it(broken.message) || std::ranges::any_of(broken.ranks, says_it, &RankOutcome::message);
}

const char* verdict_of(const Case& item, const Trial& broken, const Trial& fixed) {
  if (fixed.outcome != Outcome::pass) return "fix_failed";
  return meets_expectation(item, broken) ? "reproduced" : "not_reproduced";
}

Json run_case(const Case& item, const LaunchOptions& options, Progress& progress) {
  Json result = describe_case(item);
  std::optional<Job> job;
  std::optional<Judge> judge;
  const auto run = [&](const std::string& name, const Scenario& scenario, const Slots& slots) {
    progress.stage(name + " run");
    const double start = wall_seconds();
    const Json keys = to_json(scenario);
    if (!job || to_json(job->scenario) != keys) judge.emplace(job.emplace(scenario));
    Trial trial = run_trial(job.value(), slots, options, judge.value(),
                            [&](const std::string& stage) { progress.stage(name + " run, " + stage); });
    result[name] = to_json(trial);
    result[name]["seconds"] = wall_seconds() - start;
    if (keys != result["scenario"]) result[name]["scenario"] = keys;
    return trial;
  };
  const Trial broken = run("broken", item.broken_scenario(), slots_with(item.faults));
  const Trial fixed = run("fixed", item.fixed_scenario(), Slots());
  result["verdict"] = verdict_of(item, broken, fixed);
  return result;
}

}  // namespace

void require_room(const std::vector<Case>& cases) {
  for (const Case& item : cases) {
    require_free_memory(
        item.id, std::max(item.broken_scenario().estimated_bytes(), item.fixed_scenario().estimated_bytes()),
        "Use shorter lengths, fewer of them at once (micro_batch) or a narrower model (hidden).");
  }
}

void run_cases(const std::vector<Case>& cases, const LaunchOptions& options, bool quiet, Report& report) {
  require_room(cases);
  Progress progress(std::ssize(cases), quiet);
  for (const Case& item : cases) {
    progress.next(item.id);
    Json result = run_case(item, options, progress);
    const bool finding = result["verdict"] != "reproduced";
    report.add(std::move(result), finding);
    release_cached_memory();
  }
}

Json describe_case(const Case& item) {
  Json result{{"type", "case"}, {"id", item.id}};
  result.update(item.notes);
  result["scenario"] = to_json(item.base_scenario());
  result["faults"] = item.faults;
  result["expect"] = {{"outcome", name_of(item.expected_outcome)},
                      {"message", or_null(item.expected_message)},
                      {"reported", item.notes["reported"]}};
  result.erase("reported");
  return result;
}

}  // namespace cplab
