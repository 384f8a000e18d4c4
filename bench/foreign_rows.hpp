#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/measurement.hpp"
#include "bench/operator.hpp"
#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// A subject's function that can be timed beside cplab's kernels. It runs in processes of its own.
struct ForeignKernel {
  /// What came of a row's check, or of one timed step.
  struct Run {
    Status status = Status::ok;
    std::string reason;
    std::optional<TensorCheck> check;
    std::string coverage;         ///< What the check compared.
    std::vector<double> seconds;  ///< How long each rank took for the step.
    double queued_seconds = 0;    ///< The longest that a rank waited for a core during the step.
  };

  /// A row that has been checked. If it passed, its ranks wait for `time_step` to be called.
  struct StartedRow {
    Run checked;
    std::function<Run()> time_step;
  };

  std::string name;
  SubjectFunction function = SubjectFunction::attention;
  LayoutKind layout = LayoutKind::zigzag;
  std::optional<Strategy> strategy;
  bool is_single_rank = false;

  /// Starts a row in fresh processes and checks it. Rows that take turns must each have their own `turn`,
  /// counted from 0. Starting a row ends the earlier row that had the same `turn`.
  std::function<StartedRow(const Row& row, size_t turn)> start;

  bool takes(const Operator& op) const;
};

/// Adds a result for each of `rows` that the kernel takes, using the kernel's own layout and strategy, and CP
/// 1 if it runs on a single rank. The rows of one problem take turns, a step at a time, so that their ratios
/// come from paired samples. All are measured `options.processes` times over, and each row's samples are
/// pooled as `--processes` pools them.
void add_foreign_rows(const std::vector<Row>& rows, const ForeignKernel& kernel, const BenchOptions& options,
                      Report& report);

}  // namespace cplab::bench
