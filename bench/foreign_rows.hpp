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
  struct Run {
    Status status = Status::ok;
    std::string reason;
    std::optional<TensorCheck> check;
    std::vector<std::vector<double>> seconds;  ///< Indexed by rank and then by step.
  };

  std::string name;
  SubjectFunction function = SubjectFunction::attention;
  LayoutKind layout = LayoutKind::zigzag;
  std::optional<Strategy> strategy;

  /// Checks the row, and then times `steps` steps of it.
  std::function<Run(const Row& row, int64_t steps)> run;

  bool takes(const Row& row) const { return row.op->traits().subject_function == function; }
};

/// Adds a result for each of `rows` that the kernel takes, using the kernel's own layout and strategy. The
/// rows are measured `options.processes` times over, and each row's samples are pooled as `--processes` pools
/// them.
void add_foreign_rows(const std::vector<Row>& rows, const ForeignKernel& kernel, const BenchOptions& options,
                      Report& report);

}  // namespace cplab::bench
