#pragma once

#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Checks each row that `report` does not have yet, times those that pass under Google Benchmark, and adds
/// them as each problem is done. Throws an InputError, before any of that, if one would not fit in memory.
///
/// A shared machine drifts by more than most differences worth knowing. So the rows of one problem take
/// turns: each is registered once for every round, and gives one sample each time.
void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report);

}  // namespace cplab::bench
