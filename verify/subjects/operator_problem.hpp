#pragma once

#include <string>
#include <vector>

#include "step/tolerance.hpp"
#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

/// An operator's seeded inputs, and what its results should be.
struct OperatorProblem {
  struct Input {
    std::string name;
    at::Tensor value;  ///< In the trial's dtype, with the real tokens of all documents first.
    bool is_weight = false;
  };

  struct Result {
    std::string name;  ///< "output", or "grad." and an input's.
    Expectation expected;
    bool is_weight = false;
  };

  /// Throws an InputError if it would not fit in memory.
  OperatorProblem(Operation chosen, TrialSpec trial, int64_t seed);

  /// The output first.
  std::vector<Result> results() const;

  Operation operation;
  TrialSpec spec;
  std::vector<Input> inputs;
  at::Tensor grad_output;
};

}  // namespace cplab::subjects
