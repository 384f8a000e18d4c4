#include "step/trial.hpp"

#include <algorithm>
#include <cmath>

namespace cplab {
namespace {

Outcome outcome_of(RankStatus failure) {
  if (failure == RankStatus::hang) return Outcome::hang;
  return failure == RankStatus::over_budget ? Outcome::over_budget : Outcome::error;
}

Outcome outcome_of(const Judgement& judgement) {
  if (judgement.passed()) return Outcome::pass;
  const bool nan = std::ranges::any_of(judgement.checks,
                                       [](const TensorCheck& check) { return std::isnan(check.max_error); });
  return nan ? Outcome::nan : Outcome::mismatch;
}

}  // namespace

Trial run_trial(const Job& job, const Slots& slots, LaunchOptions options, Judge& judge,
                const StageListener& stage) {
  const std::vector<int> world_ranks = job.scenario.computing_ranks();
  options.memory_budget = job.scenario.memory_budget;
  Trial trial;
  trial.observations.resize(world_ranks.size());
  trial.ranks = launch(world_ranks, options, [&](const Rank& rank) {
    run_step(job, slots, rank.world, &trial.observations[rank.world.rank()]);
  });

  if (const RankOutcome& cause = root_cause(trial.ranks); cause.status != RankStatus::ok) {
    trial.outcome = outcome_of(cause.status);
    trial.message = cause.message;
  } else {
    if (stage) stage("checking against the float64 reference");
    const Judgement& judgement = trial.judgement.emplace(judge(trial.observations));
    trial.outcome = outcome_of(judgement);
    trial.message = judgement.describe();
  }
  for (Observation& observation : trial.observations) {
    observation.fragments.clear();
    observation.token_ids.clear();
  }
  return trial;
}

}  // namespace cplab
