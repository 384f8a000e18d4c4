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
  int64_t timed_steps = 0;  ///< Of an operator, once it has passed.

  /// What every request of this trial says. `input` names a file of the workspace.
  Json request(int rank, const std::string& input) const;

  /// What that rank wrote. Throws `Failed` if it cannot be read.
  dumps::TensorMap output_of(int rank) const;
};

/// Leaves the subject fit for the next.
TrialOutcome run_trial(const Trial& trial);

/// Its two kinds, which throw `Failed`.
TrialOutcome run_sharding(const Trial& trial);
TrialOutcome run_operator(const Trial& trial);

/// cu_seqlens and cu_seqlens_padded.
dumps::TensorMap boundaries_of(const Packing& packing);

}  // namespace cplab::subjects
