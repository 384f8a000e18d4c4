#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"
#include "runtime/spawn.hpp"
#include "step/tolerance.hpp"

namespace cplab::bench {

/// One untimed step of a row, with its memory and traffic read off and its results checked.
struct Rehearsal {
  std::vector<RankOutcome> ranks;
  std::optional<int64_t> workspace_bytes;  ///< The largest rank's peak beyond its inputs and outputs.
  std::vector<TensorCheck> checks;
  std::string coverage;                ///< What was compared.
  std::string method;                  ///< What its kernels chose by timing, if anything.
  std::optional<std::string> problem;  ///< Why the row must not be timed.
};

/// A row, set up on its ranks.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Comes first, and once.
  virtual Rehearsal rehearse(const SpawnOptions& options) = 0;

  /// What is timed. Every rank of the row calls it together.
  virtual void step(const Rank& rank) = 0;
};

/// Makes the workloads of rows that have the same problem, and so share inputs and a reference.
using WorkloadMaker = std::function<std::unique_ptr<Workload>(const Row&)>;

WorkloadMaker operator_workloads(int64_t seed);
WorkloadMaker solo_workloads(int64_t seed);  ///< Of any operator, unchecked.
WorkloadMaker model_workloads(int64_t seed);

/// Whichever of those suits. Nothing is drawn until the first workload is made.
inline WorkloadMaker workloads_for(const Row& any, int64_t seed, bool solo = false) {
  if (any.op == Op::model) return model_workloads(seed);
  return solo ? solo_workloads(seed) : operator_workloads(seed);
}

/// The step that a `model` row runs.
Scenario scenario_of(const Row& row, int64_t seed);

}  // namespace cplab::bench
