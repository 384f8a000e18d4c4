#pragma once

#include <functional>

#include "runtime/spawn.hpp"

namespace cplab::bench {

/// `wall` if every rank runs, and has a GPU or its cores to itself.
Timing timing_for(int ranks, const SpawnOptions& options);

struct StepTimes {
  double seconds;
  double compute_seconds;  ///< The part of those outside the transport's waits.
};

/// This rank's times for `iterations` calls of `step`, which all ranks start together.
StepTimes time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step);

/// Its seconds for a plain copy that reads and writes `bytes` in all, each time.
double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes);

/// Each rank's readings, in the order of the launch's outcomes. Every process gets the same, and so comes to
/// the same decisions from them.
struct Readings {
  std::vector<std::vector<double>> by_rank;
  std::optional<std::string> failure;

  /// The slowest rank's.
  double slowest(size_t reading) const;
};

/// For ranks whose calls have been rehearsed: on pinned threads, and with no budget.
SpawnOptions for_timing(SpawnOptions options);

/// Launches `ranks` ranks in that way.
Readings take_readings(int ranks, const SpawnOptions& options,
                       const std::function<std::vector<double>(const Rank&)>& body);

}  // namespace cplab::bench
