#pragma once

#include <vector>

#include "reports/report.hpp"
#include "repro/case.hpp"
#include "runtime/launch_options.hpp"

namespace cplab {

/// Throws an InputError if either run of any case would not fit in the free memory.
void require_room(const std::vector<Case>& cases);

/// Runs each case broken and fixed, adding its result to `report` as it finishes. Any verdict but
/// `reproduced` fails the report.
void run_cases(const std::vector<Case>& cases, const LaunchOptions& options, bool quiet, Report& report);

/// A result without the runs, for listing.
Json describe_case(const Case& item);

}  // namespace cplab
