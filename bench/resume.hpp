#pragma once

#include "bench/options.hpp"
#include "reports/report.hpp"
#include "reports/saved.hpp"

namespace cplab::bench {

/// Reads the report that --resume should continue. `paths` holds FILE.unfinished, FILE or both, in that
/// order. The first is chosen, unless the second is also an unfinished sweep and either started later or is
/// the only one with rows.
SavedReport report_to_resume(const std::vector<std::string>& paths);

/// Throws an InputError if any of `paths` holds an unfinished sweep, which a report with no rows would
/// replace.
void require_none_unfinished(const std::vector<std::string>& paths);

/// Puts the rows of `saved` into `report`, whose environment must already be described. Throws an InputError
/// if they were measured under other conditions, such as another seed, and so cannot be compared with new
/// rows.
void take_rows(const Json& saved, const BenchOptions& options, Report& report);

/// Returns a sentence for each way in which the rows of `saved` differ from what this run would measure, such
/// as another --rounds. These rows can still be compared with new ones, so they are kept and the user is
/// told.
std::vector<std::string> resume_caveats(const Json& saved, const std::vector<Row>& rows,
                                        const BenchOptions& options, const Json& environment);

/// Calls `load`, which should fill `report` by calling take_rows. In a cluster only the first process calls
/// it, and the others receive its rows.
void resume(const BenchOptions& options, Report& report, const std::function<void()>& load);

}  // namespace cplab::bench
