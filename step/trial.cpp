#include "step/trial.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/parts.hpp"
#include "step/parcels.hpp"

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

void drop_tensors(Observation& observation) {
  observation.fragments.clear();
  observation.token_ids.clear();
}

/// The first copy of the ranks that fails, or else the last.
Judgement judge_copies(Judge& judge, const std::vector<Observation>& all, int64_t ranks) {
  Judgement judgement;
  for (auto copy = all.begin(); copy != all.end() && judgement.passed(); copy += ranks)
    judgement = judge({copy, copy + ranks});
  return judgement;
}

}  // namespace

Trial run_trial(const Job& job, const Slots& slots, LaunchOptions options, Judge& judge,
                const StageListener& stage) {
  const std::vector<int> world_ranks = job.scenario.computing_ranks();
  options.memory_budget = job.scenario.memory_budget;
  Parts<Observation> observed;
  Trial trial;
  trial.ranks =
      launch(world_ranks, options, [&](const Rank& rank) { run_step(job, slots, rank, &observed.of(rank)); });

  const RankOutcome& cause = root_cause(trial.ranks);
  const bool finished = cause.status == RankStatus::ok;
  if (finished && stage) stage("checking against the float64 reference");
  for (auto& entry : observed.local()) {
    if (!finished) drop_tensors(entry.second);
  }
  std::tie(trial.observations, trial.judgement) =
      observed.conclude(options, "the check of a step", [&](std::vector<Observation>& all) {
        std::optional<Judgement> judgement;
        if (finished) judgement = judge_copies(judge, all, std::ssize(world_ranks));
        std::ranges::for_each(all, drop_tensors);
        return std::pair(all, judgement);
      });
  trial.outcome = trial.judgement ? outcome_of(*trial.judgement) : outcome_of(cause.status);
  trial.message = trial.judgement ? trial.judgement->describe() : cause.message;
  return trial;
}

}  // namespace cplab
