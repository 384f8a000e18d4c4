#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"
#include "reports/report.hpp"
#include "runtime/launch_options.hpp"

namespace cplab::bench {

struct BenchOptions {
  LaunchOptions launch;
  int64_t seed = 0;
  std::optional<int64_t> rounds;             ///< By default 9, or 1 beside --benchmark_repetitions.
  std::vector<std::string> benchmark_flags;  ///< For Google Benchmark.
  bool fail_on_skip = false;
  bool quiet = false;

  /// Whether those flags have Google Benchmark itself write to stdout.
  bool google_benchmark_prints() const;
  bool only_lists() const;
};

/// Throws an InputError if any row would not fit in the free memory.
void require_room(const std::vector<Row>& rows, const BenchOptions& options);

/// Checks each row, times those that pass under Google Benchmark, and adds them to `report` as each problem
/// is done.
///
/// A shared machine drifts by more than most differences worth knowing. So the rows of one problem take
/// turns: each is registered once for every round, and gives one sample each time.
void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report);

}  // namespace cplab::bench
