#pragma once

#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Checks each row that `report` does not have yet, and times the rows that pass under Google Benchmark.
/// Results are added to `report` as each problem finishes. Throws an InputError, before any row runs, if a
/// row would not fit in memory.
///
/// A shared machine's speed drifts by more than most of the differences worth measuring. So the rows of one
/// problem take turns: each row is registered once for every round, and gives one sample each time.
void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report);

}  // namespace cplab::bench
