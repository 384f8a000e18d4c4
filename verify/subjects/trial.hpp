#pragma once

#include "verify/dumps/tensor_file.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::subjects {

struct Trial {
  Subject& subject;
  const Offer& offer;
  const TrialSpec& spec;
  int64_t seed;
  double timeout_seconds;
  int64_t timed_steps = 0;  ///< How many steps of an operator to time, once it has passed.

  /// Returns the fields that every request of this trial has. `input` names a file in the workspace.
  Json request(int rank, const std::string& input) const;

  /// Reads the tensors that a rank has written, and throws `Failed` if they cannot be read.
  dumps::TensorMap output_of(int rank) const;
};

/// Runs one trial, and leaves the subject ready for the next.
TrialOutcome run_trial(const Trial& trial);

/// These run the two kinds of trial for `run_trial`. They may throw `Failed`.
TrialOutcome run_sharding(const Trial& trial);
TrialOutcome run_operator(const Trial& trial);

/// Returns the pack's cu_seqlens and cu_seqlens_padded as tensors.
dumps::TensorMap boundaries_of(const Packing& packing);

}  // namespace cplab::subjects
