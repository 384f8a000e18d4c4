#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "reports/report.hpp"
#include "repro/case.hpp"
#include "runtime/launch_options.hpp"
#include "support/progress.hpp"

namespace cplab {

struct CaseOptions {
  LaunchOptions launch;
  bool fail_on_skip = false;
  bool quiet = false;
  bool shrinks = false;  ///< A case whose broken run fails gives way to the smallest one with its symptom.

  /// Is given each case just before it runs, and so after any shrinking.
  std::function<void(const Case&)> keep;
};

/// Runs each case broken and fixed, adding its result to `report` as it finishes. One that does not fit the
/// processes or the device is `skipped`. Any other verdict but `reproduced` fails the report. Before any
/// runs, throws an InputError if one would not fit in the free memory.
void run_cases(const std::vector<Case>& cases, const CaseOptions& options, Report& report);

/// The same for one case as it is, within some larger piece of work.
void report_case(const Case& item, const CaseOptions& options, Progress& progress, Report& report);

/// Why the processes or the device cannot run a case, if they cannot.
std::optional<std::string> obstacle_to(const Case& item, const LaunchOptions& options);

/// Throws an InputError if it would not fit in the free memory.
void require_room(const Case& item, const LaunchOptions& options);

/// A result without the runs, for listing.
Json describe_case(const Case& item);

}  // namespace cplab
