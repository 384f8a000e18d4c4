#pragma once

#include <optional>
#include <string>
#include <vector>

#include "step/invariants.hpp"
#include "step/reference/run.hpp"
#include "step/step.hpp"
#include "step/tolerance.hpp"

namespace cplab {

/// The summed log-probability of one document: what Evo2 users call its score.
struct Score {
  std::string name;
  int64_t tokens;
  double sum;
  double reference_sum;
};

struct Judgement {
  /// What is wrong apart from the numbers: the topology, the samples consumed, the tokens held or a missing
  /// tensor. If there is something, no numbers are compared.
  std::optional<BrokenInvariant> broken_invariant;

  std::vector<TensorCheck> checks;  ///< In the order in which the step computes them.
  std::vector<Score> scores;        ///< For a prediction.

  /// The first tensor that departs from the reference, if any does.
  const TensorCheck* first_failure() const;

  bool has_nan() const;
  bool passed() const { return !broken_invariant && first_failure() == nullptr; }
  std::string describe() const;
};

/// Holds what the ranks of a step observed to the single-rank reference.
class Judge {
 public:
  /// `job` must outlive the judge. Without experts, whose routing follows the tested run, the reference is
  /// computed once for all calls. It is computed on `device`.
  explicit Judge(const Job& job, const Device& device = cpu_device()) : job_(&job), device_(&device) {}

  Judgement operator()(const std::vector<Observation>& ranks);

 private:
  const Job* job_;
  const Device* device_;
  std::map<std::string, reference::StepTensor> expected_;
};

}  // namespace cplab
