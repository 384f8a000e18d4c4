#include "repro/scenario_run.hpp"

#include "repro/faults/faults.hpp"
#include "step/scenario_json.hpp"
#include "step/trial.hpp"

namespace cplab {

ScenarioRun run_scenario(const Json& keys, const std::vector<std::string>& faults) {
  const Job job(parse_scenario(Field(keys, "")));
  Judge judge(job);
  const Trial trial = run_trial(job, hooks_with(faults), {}, judge);
  ScenarioRun run{trial.outcome, trial.message};
  for (const RankOutcome& rank : trial.ranks) run.rank_messages.push_back(rank.message);
  return run;
}

}  // namespace cplab
