#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"
#include "kernels/tensors.hpp"
#include "runtime/spawn.hpp"
#include "step/tolerance.hpp"

namespace cplab::bench {

/// What one untimed step of a row showed: its memory, its traffic and the errors of its results.
struct CheckedStep {
  std::vector<RankOutcome> ranks;
  std::optional<int64_t> workspace_bytes;  ///< The largest rank's peak beyond its inputs and outputs.
  std::vector<TensorCheck> checks;
  std::string coverage;                ///< Which values were compared with the reference.
  std::string method;                  ///< The method that its kernels chose by timing, if they chose one.
  std::optional<std::string> failure;  ///< Why the row must not be timed. Absent if the step passed.
};

/// A row that is set up on its ranks.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Runs one untimed step and checks it. Call it once, before any timed step.
  virtual CheckedStep run_checked_step(const SpawnOptions& options) = 0;

  /// Runs the step that is timed. Every rank of the row calls it together.
  virtual void step(const Rank& rank) = 0;

  /// Returns the tensors that a rank keeps from step to step, which are flushed from the caches before each.
  virtual Tensors inputs(const Rank& /*rank*/) const { return {}; }
};

/// Makes the workloads of rows that have the same problem, and so share inputs and a reference.
using WorkloadMaker = std::function<std::unique_ptr<Workload>(const Row&)>;

}  // namespace cplab::bench
