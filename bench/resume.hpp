#pragma once

#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Puts the rows of `saved` into `report`, whose environment is already described. Throws an InputError if
/// they were measured under other conditions, and so cannot stand beside new ones.
void take_rows(const Json& saved, const BenchOptions& options, Report& report);

/// Calls `load`, which fills `report` in that way. In a cluster only the first process does, and the others
/// get its rows.
void resume(const BenchOptions& options, Report& report, const std::function<void()>& load);

}  // namespace cplab::bench
