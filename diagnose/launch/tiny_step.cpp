#include "diagnose/launch/tiny_step.hpp"

#include <fmt/format.h>

#include <numeric>

#include "step/scenario_json.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

using namespace preflight;

/// Some seconds each on a laptop. A longer sequence is cut by whole multiples, and so keeps its remainder.
constexpr int64_t kLongestPrediction = 65'536;
constexpr int64_t kLongestTraining = 4096;

int64_t length_of(const Launch& job, const std::optional<DataSummary>& data) {
  int64_t length = 0;
  if (data) {
    length = data->first_breaking_length.value_or(Padding(job).arriving(data->longest));
  } else if (job.is(Framework::verl)) {
    length = Padding(job).arriving(job.number(Key::prompt_length) + job.number(Key::response_length));
  } else if (job.is(Framework::evo2)) {
    throw Unknown("predict_evo2 takes its lengths from its records", "Give them with --data.");
  } else {
    length = job.is(Framework::swift) && !job.has(Key::cached_dataset)
                 ? Padding(job).arriving(job.number(Key::seq_length))
                 : job.number(Key::seq_length);
  }
  const int64_t most = job.is(Framework::evo2) ? kLongestPrediction : kLongestTraining;
  const int64_t multiple = job.length_multiple();
  return length <= most ? length : most / multiple * multiple + (length - 1) % multiple + 1;
}

std::string attention_of(const Launch& job) {
  const std::string type = job.has(Key::cp_comm_type) ? job.list(Key::cp_comm_type).front() : "p2p";
  if (type == "a2a") return "all-to-all";
  if (type == "a2a+p2p") return "hierarchical";
  return type.starts_with("all") ? "all-gather" : "ring";
}

Json keys_of(const Launch& job, int64_t length) {
  Json keys{{"model", "llama-tiny"},
            {"lengths", {length}},
            {"packed", job.is_packed()},
            {"cp", job.cp()},
            {"tp", job.tp()},
            {"pp", job.pp()},
            {"attention", attention_of(job)},
            {"sequence_parallel", job.has_sequence_parallelism()},
            {"fp8", job.fp8_multiple() > 1}};
  if (const int64_t ulysses = job.number_or(Key::ulysses, 1); ulysses > 1)
    keys.update(
        {{"cp", ulysses}, {"attention", "all-to-all"}, {"layout", "contiguous"}, {"pad_multiple", ulysses}});
  // One replica: as much of the expert group as lies within it.
  if (const int64_t ep = job.number_or(Key::ep, 1); ep > 1)
    keys.update({{"model", "moe-tiny"}, {"ep", std::gcd(std::gcd(ep, 8), job.cp())}});
  if (job.has(Key::layer_pattern) || job.has(Key::mamba_heads)) keys["layers"] = "M*";
  if (job.is(Framework::evo2)) keys.update({{"model", "evo2-tiny"}, {"task", "predict"}});
  return keys;
}

}  // namespace

Json run_tiny_step(const Launch& launch, const std::optional<DataSummary>& data, const ScenarioRunner& runner,
                   Findings& findings) {
  const Json keys = keys_of(launch, length_of(launch, data));
  Scenario scenario;
  try {
    scenario = parse_scenario(Field(keys, ""));
    require_free_memory("the run", scenario.estimated_bytes(), "Check the launch on a larger machine.");
  } catch (const InputError& error) {
    throw Unknown(fmt::format("cplab cannot build a scenario from it: {}",
                              error.problem().substr(0, error.problem().size() - 1)),
                  error.remedy());
  }
  Json runs = Json::array();
  const auto run = [&](const char* name, const std::vector<std::string>& faults) {
    ScenarioRun trial = runner(keys, faults);
    runs.push_back({{"name", name},
                    {"scenario", to_json(scenario)},
                    {"outcome", name_of(trial.outcome)},
                    {"message", trial.message}});
    return trial;
  };
  const ScenarioRun launched = run("as launched", {"view-shard-without-padding"});
  if (launched.outcome == Outcome::pass) return runs;
  const int64_t length = scenario.lengths.front();
  const int64_t padded = round_up(length, scenario.padding_multiple(scenario.topology.cp));
  findings.push_back({Severity::error,
                      fmt::format("On a tiny model, with {}: {}", counted(length, "token"), launched.message),
                      run("padded", {}).outcome == Outcome::pass
                          ? fmt::format("Padded to {}, the same step matches one rank.", with_commas(padded))
                          : "Padding does not fix it, so this may be a bug in cplab."});
  return runs;
}

}  // namespace cplab
