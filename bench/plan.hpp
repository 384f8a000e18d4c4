#pragma once

#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

/// What can be said of a sweep before any of it runs.
namespace cplab::bench {

struct Measurement;

/// A row that has yet to run, or that already has its status: it is `skipped`, or its inputs and outputs
/// alone are `over_budget`.
Measurement foresee(const Row& row, const BenchOptions& options);

/// Throws an InputError if any row that is to run would not fit in the free memory.
void require_room(const std::vector<Row>& rows, const BenchOptions& options);

/// Adds a `plan` result for each row.
void plan_rows(const std::vector<Row>& rows, const BenchOptions& options, Report& report);

}  // namespace cplab::bench
