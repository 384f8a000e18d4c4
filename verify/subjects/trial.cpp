#include "verify/subjects/trial.hpp"

#include <fmt/format.h>

#include "kernels/tensors.hpp"
#include "runtime/parallel.hpp"
#include "support/error.hpp"

namespace cplab::subjects {
namespace {

std::filesystem::path output_path(const Subject& subject, int rank) {
  return subject.workspace().file(fmt::format("output-{}.safetensors", rank));
}

TrialOutcome catching_failure(const Trial& trial, TrialOutcome (*run)(const Trial&)) {
  try {
    return run(trial);
  } catch (const Failed& failed) {
    if (failed.outcome.verdict != Verdict::unsupported) trial.subject.restart_before_next_use();
    return failed.outcome;
  }
}

}  // namespace

Json Trial::request(int rank, const std::string& input) const {
  std::error_code ignored;
  std::filesystem::remove(output_path(subject, rank),
                          ignored);  // The last trial's must not pass for this one's.
  return {{"op", name_of(offer.operation)},
          {"offer", offer.name},
          {"cp", spec.cp},
          {"rank", rank},
          {"input", subject.workspace().file(input).string()},
          {"output", output_path(subject, rank).string()}};
}

dumps::TensorMap Trial::output_of(int rank) const {
  try {
    return dumps::TensorFile(output_path(subject, rank), "the output file").load_all();
  } catch (const InputError& error) {
    throw Failed({.verdict = Verdict::garbled, .message = error.problem(), .rank = rank});
  }
}

dumps::TensorMap boundaries_of(const Packing& packing) {
  return {{"cu_seqlens", index_tensor(packing.cu_seqlens).to(at::kInt)},
          {"cu_seqlens_padded", index_tensor(packing.cu_seqlens_padded).to(at::kInt)}};
}

TrialOutcome run_trial(const Trial& trial) {
  if (const std::optional<std::string> reason = trial.spec.unsupported_reason(trial.offer))
    return {Verdict::unsupported, *reason};
  const auto threads = ThreadCount::for_sequences_of(trial.spec.tokens());
  return catching_failure(trial, trial.offer.operation == Operation::shard ? run_sharding : run_operator);
}

TrialOutcome time_trial(const Trial& trial) {
  return catching_failure(trial, time_operator);
}

}  // namespace cplab::subjects
