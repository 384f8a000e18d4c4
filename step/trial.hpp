#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/spawn.hpp"
#include "step/judge.hpp"
#include "step/location.hpp"
#include "step/outcome.hpp"

namespace cplab {

/// The result of running one step on all its ranks.
struct Trial {
  Outcome outcome = Outcome::pass;
  std::string message;
  std::vector<RankOutcome> ranks;
  std::vector<Observation> observations;  ///< One for each rank, with the tensors removed.
  std::optional<Judgement> judgement;     ///< Set if every rank finished and was judged.
  std::optional<Location> location;       ///< Set unless the step passed.

  /// Returns the largest peak memory of any rank.
  int64_t peak_bytes() const;
};

/// Receives a short description of what a slow piece of work is doing now.
using StageListener = std::function<void(const std::string&)>;

/// Spawns the job's ranks under its memory budget, and judges them if they all finish.
Trial run_trial(const Job& job, const Hooks& hooks, const SpawnOptions& options, Judge& judge,
                const StageListener& stage = nullptr);

/// Spawns the job's ranks under its memory budget, and computes no reference. It passes if every rank
/// finishes.
Trial run_unjudged(const Job& job, const Hooks& hooks, const SpawnOptions& options);

}  // namespace cplab
