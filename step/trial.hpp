#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/spawn.hpp"
#include "step/judge.hpp"
#include "step/location.hpp"
#include "step/outcome.hpp"

namespace cplab {

/// One step on all its ranks, and what came of it.
struct Trial {
  Outcome outcome = Outcome::pass;
  std::string message;
  std::vector<RankOutcome> ranks;
  std::vector<Observation> observations;  ///< For each rank, without their tensors.
  std::optional<Judgement> judgement;     ///< If every rank finished.
  std::optional<Location> location;       ///< Unless it passed.

  int64_t peak_bytes() const;  ///< The largest rank's.
};

/// Told what a slow piece of work is doing now.
using StageListener = std::function<void(const std::string&)>;

/// Launches the job's ranks under its memory budget, and judges them if they all finish.
Trial run_trial(const Job& job, const Hooks& hooks, const SpawnOptions& options, Judge& judge,
                const StageListener& stage = nullptr);

/// The same with no judge, and so no reference to compute: it passes if every rank finishes.
Trial run_unjudged(const Job& job, const Hooks& hooks, const SpawnOptions& options);

}  // namespace cplab
