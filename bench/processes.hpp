#pragma once

#include <string>
#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Measures `rows` again in fresh processes, one after another, until each that has a time in `report` has
/// those of `processes` in all. `arguments` are the ones that gave these rows, after `bench`.
///
/// A row's time differs more between processes than within one, and drifts over minutes. So each process
/// takes the whole sweep, which spreads a row's samples over the run.
void add_processes(const std::vector<Row>& rows, int64_t processes, const std::vector<std::string>& arguments,
                   const BenchOptions& options, Report& report);

}  // namespace cplab::bench
