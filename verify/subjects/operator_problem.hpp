#pragma once

#include <string>
#include <vector>

#include "step/tolerance.hpp"
#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

/// The seeded inputs of one trial of an operator, and the results that the reference gives for them.
struct OperatorProblem {
  struct Input {
    std::string name;
    at::Tensor value;  ///< In the trial's dtype. Unless it is a weight, it is [tokens, ...] without padding.
    bool is_weight = false;
  };

  struct Result {
    std::string name;  ///< "output", or "grad.NAME" for the gradient of an input.
    Expectation expected;
    bool is_weight = false;
  };

  /// Throws an InputError if it would not fit in memory.
  OperatorProblem(Operation chosen, TrialSpec trial, int64_t seed);

  /// Runs the reference on `device`. Returns the output and then, if the trial has a backward pass, each
  /// input's gradient.
  std::vector<Result> results(const at::Device& device) const;

  Operation operation;
  TrialSpec spec;
  std::vector<Input> inputs;
  at::Tensor grad_output;
};

}  // namespace cplab::subjects
