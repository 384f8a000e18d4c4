#pragma once

#include <functional>

#include "runtime/launch.hpp"

namespace cplab::bench {

/// `wall` if every rank has a GPU or its cores to itself.
Timing timing_for(int ranks, const LaunchOptions& options);

/// This rank's seconds for `iterations` calls of `step`, which all ranks start together.
double time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step);

/// The same for a plain copy that reads and writes `bytes` in all, each time.
double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes);

/// Each rank's readings, in the order of the launch's outcomes. Every process gets the same, and so comes to
/// the same decisions from them.
struct Readings {
  std::vector<std::vector<double>> by_rank;
  std::optional<std::string> failure;

  /// The slowest rank's.
  double slowest(size_t reading) const;
};

/// Launches `ranks` ranks, whose calls have been rehearsed, on pinned threads and with no budget.
Readings take_readings(int ranks, LaunchOptions options,
                       const std::function<std::vector<double>(const Rank&)>& body);

double median(std::vector<double> values);

}  // namespace cplab::bench
