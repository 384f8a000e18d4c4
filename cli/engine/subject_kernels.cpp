// Runs the rows of `bench` on a subject, as trials of `verify` that are then timed.
#include "cli/engine/subject_kernels.hpp"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <memory>

#include "reports/results.hpp"
#include "runtime/device.hpp"
#include "verify/subjects/trial.hpp"
#include "verify/subjects/verify.hpp"

namespace cplab::cli {
namespace {

using bench::ForeignKernel;
using subjects::Verdict;

/// The values of an activation that a row's check aims to draw and send.
constexpr int64_t kSentValues = int64_t{1} << 21;

bench::SubjectFunction function_of(subjects::Operation operation) {
  using enum bench::SubjectFunction;
  const std::map<subjects::Operation, bench::SubjectFunction> functions{
      {subjects::Operation::attention, attention},
      {subjects::Operation::convolution, convolution},
      {subjects::Operation::gated_convolution, gated_convolution},
      {subjects::Operation::modal_filter, modal_filter},
      {subjects::Operation::mamba2, mamba2}};
  return functions.at(operation);
}

subjects::TrialSpec spec_of(const bench::Row& row, subjects::Operation operation) {
  return {.cp = row.cp,
          .lengths = row.lengths(),
          .packed = !row.shape.doc_lengths.empty(),
          .dtype = row.dtype,
          .backward = row.backward(),
          .heads = row.shape.heads,
          .kv_heads = subjects::has_heads(operation) ? row.op->units(row) : 1,
          .head_dim = row.shape.head_dim,
          .mask = row.shape.mask,
          .channels = row.shape.channels,
          .taps = row.op->traits().taps.value_or(1),
          .state_size = row.shape.state_size};
}

/// Returns the fewest copies that bring one copy down to kSentValues, or else to a single head or group.
int64_t copies_for(const subjects::TrialSpec& spec, subjects::Operation operation) {
  const int64_t units = spec.units(operation);
  int64_t copies = std::min(units, ceil_div(spec.tokens() * spec.width(operation), kSentValues));
  while (units % copies != 0) ++copies;
  return copies;
}

ForeignKernel::Run run_of(const subjects::TrialOutcome& outcome, bool is_awkward) {
  ForeignKernel::Run run{.seconds = outcome.seconds, .queued_seconds = outcome.queued_seconds};
  if (const std::optional<double> tolerance = number_of(outcome.numbers, "tolerance"))
    run.check = TensorCheck{
        .name = outcome.tensor, .tolerance = *tolerance, .max_error = outcome.numbers.at("max_error")};
  if (outcome.verdict == Verdict::pass) return run;
  run.status =
      subjects::is_failure(outcome.verdict, is_awkward) ? bench::Status::failed : bench::Status::skipped;
  run.reason = name_of(outcome.verdict) + ": " + outcome.message;
  return run;
}

/// Rows that take turns each keep their own process group and tensors, so each needs its own processes.
class SubjectsByTurn {
 public:
  explicit SubjectsByTurn(subjects::Subject& first) : first_(&first) {}

  subjects::Subject& at(size_t turn) {
    while (others_.size() < turn) others_.emplace_back(first_->options());
    return turn == 0 ? *first_ : others_[turn - 1];
  }

 private:
  subjects::Subject* first_;
  std::deque<subjects::Subject> others_;
};

ForeignKernel::StartedRow start_row(const bench::Row& row, subjects::Subject& subject,
                                    const subjects::Offer& offer, bool makes_copies,
                                    const bench::BenchOptions& options) {
  const subjects::TrialSpec spec = spec_of(row, offer.operation);
  if (spec.cp > subjects::TrialSpec::kMostProcesses) {
    return {run_of({Verdict::skipped,
                    fmt::format("a subject has at most {} ranks", subjects::TrialSpec::kMostProcesses)},
                   /*is_awkward=*/false)};
  }
  const int64_t copies = makes_copies ? copies_for(spec, offer.operation) : 1;
  const auto run = [=, &subject, seed = options.seed,
                    device = options.spawn_options.device->torch()](auto* action) {
    return run_of(action({subject, offer, spec, seed, subject.options().timeout_seconds, copies, device}),
                  spec.is_awkward(offer));
  };
  subject.restart_before_next_use();  // So that each row is measured in fresh processes.
  ForeignKernel::StartedRow started{run(subjects::run_trial), [run] { return run(subjects::time_trial); }};
  started.checked.coverage = "every value";
  if (copies > 1) {
    started.checked.coverage +=
        fmt::format(", on inputs that repeat every {}",
                    counted(spec.units(offer.operation) / copies, row.op->traits().unit_name));
  }
  return started;
}

}  // namespace

std::vector<ForeignKernel> kernels_of(subjects::Subject& subject, const std::vector<std::string>& named,
                                      const bench::BenchOptions& options) {
  const auto by_turn = std::make_shared<SubjectsByTurn>(subject);
  const bool makes_copies = subject.greeting().makes_copies;
  std::vector<ForeignKernel> kernels;
  for (const subjects::Offer& offer : subjects::chosen_offers(subject, named)) {
    if (offer.operation == subjects::Operation::shard || offer.operation == subjects::Operation::step)
      continue;
    ForeignKernel& kernel =
        kernels.emplace_back(ForeignKernel{.name = subject.greeting().name + "." + offer.name,
                                           .function = function_of(offer.operation),
                                           .layout = offer.scheme.kind,
                                           .is_single_rank = offer.is_single_rank});
    if (offer.strategy) kernel.strategy = parse_name<bench::Strategy>("strategy", *offer.strategy);
    kernel.start = [=](const bench::Row& row, size_t turn) {
      return start_row(row, by_turn->at(turn), offer, makes_copies, options);
    };
  }
  return kernels;
}

}  // namespace cplab::cli
