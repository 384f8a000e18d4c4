#include "step/trial.hpp"

#include <algorithm>

#include "runtime/parts.hpp"
#include "step/serialization.hpp"

namespace cplab {
namespace {

Outcome outcome_of(RankStatus status) {
  if (status == RankStatus::ok) return Outcome::pass;
  if (status == RankStatus::hang) return Outcome::hang;
  return status == RankStatus::over_budget ? Outcome::over_budget : Outcome::error;
}

Outcome outcome_of(const Judgement& judgement) {
  if (judgement.passed()) return Outcome::pass;
  return judgement.has_nan() ? Outcome::nan : Outcome::mismatch;
}

void drop_tensors(Observation& observation) {
  observation.fragments.clear();
  observation.token_ids.clear();
}

/// A cluster with processes to spare runs several copies of the step's `ranks` ranks. This judges each copy
/// in turn, and returns the first judgement that fails, or else the last.
Judgement judge_copies(Judge& judge, const std::vector<Observation>& all, int64_t ranks) {
  Judgement judgement;
  for (auto copy = all.begin(); copy != all.end() && judgement.passed(); copy += ranks)
    judgement = judge({copy, copy + ranks});
  return judgement;
}

Trial run(const Job& job, const Hooks& hooks, SpawnOptions options, Judge* judge,
          const StageListener& stage) {
  const std::vector<int> world_ranks = job.scenario.computing_ranks();
  options.memory_budget = job.scenario.memory_budget;
  // On a GPU the budget cannot refuse an allocation beforehand, so running out of memory counts as exceeding
  // it.
  if (options.memory_budget) options.full_gpu_is_over_budget = true;
  Parts<Observation> observed;
  Trial trial;
  trial.ranks =
      spawn(world_ranks, options, [&](const Rank& rank) { run_step(job, hooks, rank, &observed.of(rank)); });

  const RankOutcome& cause = root_cause(trial.ranks);
  const bool judged = cause.status == RankStatus::ok && judge != nullptr;
  if (judged && stage) stage("checking against the float64 reference");
  for (auto& entry : observed.local()) {
    if (!judged) drop_tensors(entry.second);
  }
  std::tie(trial.observations, trial.judgement) =
      observed.conclude(options, "the check of a step", [&](std::vector<Observation>& all) {
        std::optional<Judgement> judgement;
        if (judged) judgement = judge_copies(*judge, all, std::ssize(world_ranks));
        std::ranges::for_each(all, drop_tensors);
        return std::pair(all, judgement);
      });
  trial.outcome = trial.judgement ? outcome_of(*trial.judgement) : outcome_of(cause.status);
  trial.message = trial.judgement ? trial.judgement->describe() : cause.message;
  if (trial.outcome == Outcome::pass) return trial;
  trial.location = trial.judgement ? locate(job, *trial.judgement, trial.observations)
                                   : locate(job, trial.ranks, trial.observations);
  return trial;
}

}  // namespace

int64_t Trial::peak_bytes() const {
  return std::ranges::max_element(ranks, {}, &RankOutcome::peak_bytes)->peak_bytes;
}

Trial run_trial(const Job& job, const Hooks& hooks, const SpawnOptions& options, Judge& judge,
                const StageListener& stage) {
  return run(job, hooks, options, &judge, stage);
}

Trial run_unjudged(const Job& job, const Hooks& hooks, const SpawnOptions& options) {
  return run(job, hooks, options, nullptr, nullptr);
}

}  // namespace cplab
