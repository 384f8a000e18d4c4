#pragma once

#include <vector>

#include "reports/report.hpp"
#include "repro/case.hpp"
#include "runtime/launch_options.hpp"

namespace cplab {

struct CaseOptions {
  LaunchOptions launch;
  bool fail_on_skip = false;
  bool quiet = false;
};

/// Runs each case broken and fixed, adding its result to `report` as it finishes. One that does not fit the
/// processes or the device is `skipped`. Any other verdict but `reproduced` fails the report. Before any
/// runs, throws an InputError if one would not fit in the free memory.
void run_cases(const std::vector<Case>& cases, const CaseOptions& options, Report& report);

/// A result without the runs, for listing.
Json describe_case(const Case& item);

}  // namespace cplab
