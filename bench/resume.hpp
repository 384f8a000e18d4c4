#pragma once

#include "bench/options.hpp"
#include "reports/report.hpp"
#include "reports/saved.hpp"

namespace cplab::bench {

/// Of the reports at `paths`, the one to carry on. The first was saved beside the second, and so is the
/// later, unless the second is unfinished too and has the better claim.
SavedReport report_to_resume(const std::vector<std::string>& paths);

/// Throws an InputError if any of those is an unfinished sweep, which a report with no rows would replace.
void require_none_unfinished(const std::vector<std::string>& paths);

/// Puts the rows of `saved` into `report`, whose environment is already described. Throws an InputError if
/// they were measured under other conditions, and so cannot stand beside new ones.
void take_rows(const Json& saved, const BenchOptions& options, Report& report);

/// Calls `load`, which fills `report` in that way. In a cluster only the first process does, and the others
/// get its rows.
void resume(const BenchOptions& options, Report& report, const std::function<void()>& load);

}  // namespace cplab::bench
