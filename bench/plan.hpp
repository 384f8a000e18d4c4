#pragma once

#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

/// The checks and estimates that are made before any row of a sweep runs.
namespace cplab::bench {

struct Measurement;

/// Returns a row's measurement before it runs. The status is `skipped` if the row cannot run, `over_budget`
/// if its inputs and outputs alone pass the memory limit, and otherwise `ok`.
Measurement initial_measurement(const Row& row, const BenchOptions& options);

/// Throws an InputError if any row that is to run would not fit in the free memory.
void require_memory(const std::vector<Row>& rows, const BenchOptions& options);

/// Adds a `plan` result for each row, as --dry-run shows them.
void plan_rows(const std::vector<Row>& rows, const BenchOptions& options, Report& report);

}  // namespace cplab::bench
