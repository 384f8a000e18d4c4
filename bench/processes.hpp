#pragma once

#include <string>
#include <vector>

#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Measures `rows` again in fresh processes, one after another, until each timed row in `report` has samples
/// from `options.processes` processes. `arguments` are the words after `bench` on the command line that gave
/// the rows.
///
/// A row's time differs more between processes than within one, and drifts over minutes. So each process
/// takes the whole sweep, which spreads a row's samples over the run.
void add_processes(const std::vector<Row>& rows, const std::vector<std::string>& arguments,
                   const BenchOptions& options, Report& report);

}  // namespace cplab::bench
