#pragma once

#include <functional>

#include "runtime/spawn.hpp"

namespace cplab::bench {

/// Returns `wall` if every rank runs and has a GPU or its cores to itself, and otherwise `compute`.
Timing timing_for(int ranks, const SpawnOptions& options);

struct StepTimes {
  double seconds;
  double compute_seconds;  ///< The part of `seconds` that was not spent waiting for other ranks.
};

/// Returns this rank's times for `iterations` calls of `step`, which all ranks start together.
StepTimes time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step);

/// Returns this rank's seconds for `iterations` plain copies, each of which reads and writes `bytes` in all.
double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes);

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

/// Spawns `ranks` ranks under for_timing(options), and collects the times that `body` returns on each.
Readings take_readings(int ranks, const SpawnOptions& options,
                       const std::function<std::vector<double>(const Rank&)>& body);

}  // namespace cplab::bench
