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

  /// Above 1, cplab draws, sends and judges only `spec.one_of(copies)`. The subject repeats those inputs
  /// along the heads or channels, runs at the full width, and returns the largest and the smallest of the
  /// copies of each value. That keeps the files and the reference of a real model's layer small.
  int64_t copies = 1;

  at::Device reference_device = at::kCPU;

  /// Returns the fields that every request of this trial has. `input` names a file in the workspace.
  Json request(int rank, const std::string& input) const;

  /// Reads the tensors that a rank has written, and throws `Failed` if they cannot be read.
  dumps::TensorMap output_of(int rank) const;
};

/// Runs one trial, and leaves the subject ready for the next.
TrialOutcome run_trial(const Trial& trial);

/// Times one more step of the operator's trial that the subject has just passed.
TrialOutcome time_trial(const Trial& trial);

/// These do the work of the two functions above. They may throw `Failed`.
TrialOutcome run_sharding(const Trial& trial);
TrialOutcome run_operator(const Trial& trial);
TrialOutcome time_operator(const Trial& trial);

/// Returns the pack's cu_seqlens and cu_seqlens_padded as tensors.
dumps::TensorMap boundaries_of(const Packing& packing);

}  // namespace cplab::subjects
