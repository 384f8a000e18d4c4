#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/measurement.hpp"
#include "bench/options.hpp"
#include "reports/report.hpp"

namespace cplab::bench {

/// Someone else's operator, which runs in processes of its own.
struct ForeignKernel {
  struct Run {
    Status status = Status::ok;
    std::string reason;
    std::optional<TensorCheck> check;
    std::vector<std::vector<double>> seconds;  ///< By rank and step.
  };

  std::string name;
  bool attends = true;  ///< Or else it is a convolution, without Hyena's gates.
  LayoutKind layout = LayoutKind::zigzag;
  std::optional<Strategy> strategy;

  /// Checks the row, and then times that many steps.
  std::function<Run(const Row& row, int64_t steps)> run;

  bool takes(const Row& row) const {
    return attends ? row.op == Op::attention : row.op == Op::hyena_short || row.op == Op::hyena_medium;
  }
};

/// Adds a result for each of `rows` that the kernel takes, in its own layout and strategy. Each is measured
/// in `passes` passes, which are pooled as fresh processes' are.
void add_foreign_rows(const std::vector<Row>& rows, const ForeignKernel& kernel, int64_t passes,
                      const BenchOptions& options, Report& report);

}  // namespace cplab::bench
