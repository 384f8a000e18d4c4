// A row of bench's as a trial of verify's.
#include <fmt/format.h>

#include "cli/engine/subject_flags.hpp"
#include "reports/results.hpp"
#include "verify/subjects/trial.hpp"
#include "verify/subjects/verify.hpp"

namespace cplab::cli {
namespace {

using subjects::Verdict;

subjects::TrialSpec spec_of(const bench::Row& row) {
  return {.cp = row.cp,
          .lengths = row.lengths(),
          .packed = !row.shape.doc_lengths.empty(),
          .dtype = row.dtype,
          .backward = row.backward(),
          .heads = row.shape.heads,
          .kv_heads = row.kv_heads(),
          .head_dim = row.shape.head_dim,
          .mask = row.shape.mask,
          .channels = row.shape.channels,
          .taps = row.op->traits().taps.value_or(1)};
}

bench::ForeignKernel::Run run_of(subjects::TrialOutcome outcome, bool has_failed) {
  bench::ForeignKernel::Run run{.seconds = std::move(outcome.seconds)};
  if (const std::optional<double> tolerance = number_of(outcome.numbers, "tolerance"))
    run.check = TensorCheck{
        .name = outcome.tensor, .tolerance = *tolerance, .max_error = outcome.numbers.at("max_error")};
  if (outcome.verdict == Verdict::pass) return run;
  run.status = has_failed ? bench::Status::failed : bench::Status::skipped;
  run.reason = name_of(outcome.verdict) + ": " + outcome.message;
  return run;
}

}  // namespace

std::vector<bench::ForeignKernel> kernels_of(subjects::Subject& subject,
                                             const std::vector<std::string>& named, int64_t seed) {
  std::vector<bench::ForeignKernel> kernels;
  for (const subjects::Offer& offer : subjects::chosen_offers(subject, named)) {
    if (offer.operation == subjects::Operation::shard) continue;
    bench::ForeignKernel& kernel = kernels.emplace_back(bench::ForeignKernel{
        subject.greeting().name + "." + offer.name,
        offer.operation == subjects::Operation::attention ? bench::SubjectFunction::attention
                                                          : bench::SubjectFunction::convolution,
        offer.scheme.kind});
    if (offer.strategy) kernel.strategy = parse_name<bench::Strategy>("strategy", *offer.strategy);
    kernel.run = [&subject, offer, seed](const bench::Row& row, int64_t steps) {
      const subjects::TrialSpec spec = spec_of(row);
      if (spec.cp > subjects::TrialSpec::kMostProcesses) {
        return run_of({Verdict::skipped,
                       fmt::format("a subject has at most {} ranks", subjects::TrialSpec::kMostProcesses)},
                      /*has_failed=*/false);
      }
      subject.restart_before_next_use();  // So that each row is measured in fresh processes.
      const subjects::TrialOutcome outcome =
          subjects::run_trial({subject, offer, spec, seed, subject.options().timeout_seconds, steps});
      return run_of(outcome, subjects::is_failure(outcome.verdict, spec.is_awkward(offer)));
    };
  }
  return kernels;
}

}  // namespace cplab::cli
