#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "reports/report.hpp"
#include "repro/case.hpp"
#include "runtime/spawn_options.hpp"
#include "support/progress.hpp"

namespace cplab {

struct Trial;

struct CaseOptions {
  SpawnOptions spawn_options;
  bool fail_on_skip = false;
  bool quiet = false;

  /// If set, each case is replaced by what this returns for it. `repro --shrink` sets it to `smallest_case`.
  std::function<Case(const Case&, const SpawnOptions&, Progress&)> reduce;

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
std::optional<std::string> skip_reason(const Case& item, const SpawnOptions& options);

/// Throws an InputError if the case would run, and would not fit in the free memory.
void require_memory_unless_skipped(const Case& item, const SpawnOptions& options);

/// Returns whether the broken run ended with the outcome, the message and the place that the case expects.
bool meets_expectation(const Case& item, const Trial& broken);

}  // namespace cplab
