#pragma once

#include <functional>

#include "kernels/tensors.hpp"
#include "runtime/spawn.hpp"

namespace cplab::bench {

/// Returns `wall` if every rank runs and has a GPU or its cores to itself, and otherwise `compute`.
Timing timing_for(int ranks, const SpawnOptions& options);

/// How steps are timed.
struct Stepping {
  Timing timing = Timing::wall;
  int64_t iterations = 1;

  /// Whether each step starts with none of its tensors in the caches. Otherwise a small shard would stay
  /// there from step to step, and seem faster than its share of a whole sequence that does not.
  bool is_cold = true;

  bool is_solo = false;  ///< Whether the rank runs alone, and so has none to take turns with.
};

/// One rank's totals over the steps.
struct StepTimes {
  double seconds = 0;          ///< By the clock of the steps' Timing.
  double working_seconds = 0;  ///< The part of `seconds` that was not spent waiting for other ranks.
  double compute_seconds = 0;  ///< By the clock of Timing::compute, whichever the steps have.
  double lost_seconds = 0;     ///< How long the rank was ready to run while something else had its core.
};

/// Returns this rank's times for the calls of `step`, which reads `inputs`. All ranks call this together.
///
/// Under `compute` timing, thread ranks take turns: a rank runs alone from one wait to the next. It then has
/// the caches and the memory bandwidth to itself, as it would on hardware of its own, and as CP 1 does.
StepTimes time_steps(const Rank& rank, const Stepping& stepping, const Tensors& inputs,
                     const std::function<void()>& step);

/// The times that each rank measured. Every process of a cluster gets all of them, so all make the same
/// decisions.
struct Readings {
  std::vector<std::vector<double>> by_rank;
  std::optional<std::string> failure;

  /// Returns the largest value that any rank has at index `reading`.
  double slowest(size_t reading) const;
};

/// Returns `options` changed for timing a row that has passed its check: threads are pinned, collectives are
/// not checked against each other, and there is no memory budget.
SpawnOptions for_timing(SpawnOptions options);

/// Spawns `ranks` ranks under for_timing(options), and collects the times that `body` returns on each. Ranks
/// that take turns all get the same cores, because the cores of a shared host can differ in speed.
Readings take_readings(int ranks, const SpawnOptions& options,
                       const std::function<std::vector<double>(const Rank&)>& body);

}  // namespace cplab::bench
