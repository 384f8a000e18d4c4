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

  /// If set, this is called with each case just before it runs, which is after any shrinking.
  std::function<void(const Case&)> keep;
};

/// Runs each case broken and fixed, and adds its result to `report` as it finishes. A case that the processes
/// or the device cannot run is `skipped`. Any other verdict than `reproduced` fails the report. Throws an
/// InputError before anything runs if some case would not fit in the free memory.
void run_cases(const std::vector<Case>& cases, const CaseOptions& options, Report& report);

/// Runs one case broken and fixed, without shrinking it, and adds its result to `report`. The caller checks
/// the free memory and advances `progress`.
void report_case(const Case& item, const CaseOptions& options, Progress& progress, Report& report);

/// Returns why the processes or the device cannot run the case, or nothing if they can.
std::optional<std::string> skip_reason(const Case& item, const SpawnOptions& options);

/// Throws an InputError if the case would run, and would not fit in the free memory.
void require_memory_unless_skipped(const Case& item, const SpawnOptions& options);

/// Returns whether the broken run ended with the outcome, the message and the place that the case expects.
bool meets_expectation(const Case& item, const Trial& broken);

}  // namespace cplab
