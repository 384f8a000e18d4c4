// Rules on the world, the batch and the sequence length.
#include <fmt/format.h>

#include "diagnose/launch/rules.hpp"
#include "support/arithmetic.hpp"
#include "support/digits.hpp"

namespace cplab::preflight {
namespace {

/// "96 or 128", the multiples on either side.
std::string nearest(int64_t value, int64_t multiple) {
  const int64_t above = round_up(value, multiple);
  return above == multiple ? with_commas(above)
                           : fmt::format("{} or {}", with_commas(above - multiple), with_commas(above));
}

bool world_size(const Launch& job, Findings& findings) {
  const int64_t ulysses = job.number_or(Key::ulysses, 1);
  const int64_t replica = job.tp() * job.pp() * job.cp() * ulysses;
  if (replica == 1) return false;
  if (job.world() % replica == 0) return true;
  const std::string sizes =
      ulysses > 1 ? fmt::format("the Ulysses size, {},", ulysses)
                  : fmt::format("TP x PP x CP = {} x {} x {} = {}", job.tp(), job.pp(), job.cp(), replica);
  findings.push_back({Severity::error,
                      fmt::format("{} does not divide the world of {}.", sizes, counted(job.world(), "rank")),
                      fmt::format("Use {} ranks, or change {}.", nearest(job.world(), replica),
                                  job.name(ulysses > 1 ? Key::ulysses : Key::cp))});
  return true;
}

bool expert_world(const Launch& job, Findings& findings) {
  const int64_t ep = job.number_or(Key::ep, 1);
  if (ep == 1) return false;
  const int64_t expert_tp = job.has(Key::expert_tp) ? job.number(Key::expert_tp) : job.tp();
  if (job.has(Key::experts) && job.number(Key::experts) % ep != 0) {
    findings.push_back(
        {Severity::error, fmt::format("EP {} does not divide the {} experts.", ep, job.number(Key::experts)),
         fmt::format("Set {} to a divisor of {}.", job.name(Key::ep), job.number(Key::experts))});
  }
  if (job.is_on(Key::dp_outermost) && job.pp() > 1 && expert_tp * ep != job.tp() * job.cp()) {
    findings.push_back(
        {Severity::error,
         fmt::format(
             "With {}, experts and other layers need the same pipeline stages, but expert TP x EP is {} "
             "and TP x CP is {}.",
             job.name(Key::dp_outermost), expert_tp * ep, job.tp() * job.cp()),
         "Leave that flag out, or make the two equal."});
  }
  if (const int64_t replica = expert_tp * ep * job.pp(); job.world() % replica != 0) {
    findings.push_back(
        {Severity::error,
         fmt::format("Expert TP x EP x PP = {} x {} x {} = {} does not divide the world of {}.", expert_tp,
                     ep, job.pp(), replica, counted(job.world(), "rank")),
         fmt::format("Use {} ranks, or change {}.", nearest(job.world(), replica), job.name(Key::ep))});
  }
  return true;
}

bool global_batch(const Launch& job, Findings& findings) {
  if (job.is(Framework::evo2) || !job.has(Key::global_batch)) return false;
  // verl counts prompts, and trains on every response to each.
  const int64_t rollouts = job.number_or(Key::rollouts, 1);
  const int64_t samples = job.number(Key::global_batch) * rollouts;
  const bool may_lack_micro = job.is(Framework::verl) || job.is(Framework::swift);
  int64_t micro = may_lack_micro ? job.number_or(Key::micro_batch, 1) : job.number(Key::micro_batch);
  if (job.is_on(Key::dynamic_batch)) micro = 1;
  int64_t step = 0;
  if (!__builtin_mul_overflow(micro, job.dp(), &step) && samples % step == 0) return true;
  findings.push_back({Severity::error,
                      fmt::format("The micro batch x DP = {} x {} does not divide the global batch of {}. CP "
                                  "ranks share their samples, so CP does not count towards DP.",
                                  micro, job.dp(), counted(samples, "sample")),
                      rollouts > 1 || step <= 0 ? fmt::format("Change {}.", job.name(Key::global_batch))
                                                : fmt::format("Set {} to {}.", job.name(Key::global_batch),
                                                              nearest(samples, step))});
  return true;
}

bool ramp_up(const Launch& job, Findings& findings) {
  if (!job.has(Key::ramp_up)) return false;
  const std::vector<std::string> values = job.list(Key::ramp_up);
  const int64_t dp = job.dp();
  const int64_t micro = job.number(Key::micro_batch);
  const auto fits = [&](const std::string& text) {
    const int64_t size = whole_number(text).value_or(0);
    return size > 0 && size % micro == 0 && size / micro % dp == 0;
  };
  if (values.size() != 3 || !fits(values[0]) || !fits(values[1])) {
    findings.push_back(
        {Severity::error,
         fmt::format("The micro batch x DP = {} x {} does not divide every global batch of the ramp.", micro,
                     dp),
         fmt::format("Give {} three numbers: a start and an increment that are multiples of micro batch x "
                     "DP, and then the number of samples.",
                     job.name(Key::ramp_up))});
  }
  return true;
}

/// verl and NeMo's fine-tuning pad each sample by themselves, and Evo2's lengths are those of its records.
bool sequence_length(const Launch& job, Findings& findings) {
  if (job.is(Framework::verl) || job.is(Framework::evo2) || job.length_multiple() == 1) return false;
  if (folded(job.name(Key::seq_length)).ends_with("train-ds.max-seq-length") && !job.is_packed())
    return false;
  // ms-swift pads for sequence parallelism and FP8, but Megatron still checks its configured length.
  const int64_t zigzag = job.cp() > 1 ? 2 * job.cp() : 1;
  const int64_t multiple = job.is(Framework::swift) ? zigzag : job.length_multiple();
  const int64_t length = job.number(Key::seq_length);
  if (length % multiple == 0) return true;
  const char* example = job.fp8_multiple() > 1 ? "nemo-fp8-padding" : "nemo-rl-sequence-parallel-multiple";
  findings.push_back(
      {Severity::error,
       fmt::format("{} is {}, and {} needs a multiple of {}.", job.name(Key::seq_length), with_commas(length),
                   job.is(Framework::swift) ? fmt::format("CP {}", job.cp()) : job.describe_length_rule(),
                   multiple),
       fmt::format("Set it to {}.", nearest(length, multiple)), length % zigzag != 0 ? "" : example});
  return true;
}

bool pack_padding(const Launch& job, Findings& findings) {
  if (!job.is(Framework::bridge) || !job.is_packed() || job.cp() == 1) return false;
  if (folded(job.name(Key::packed)).ends_with("in-batch-packing")) return false;
  const int64_t multiple =
      job.is_complete() ? job.number_or(Key::pad_multiple, 1) : job.number(Key::pad_multiple);
  if (multiple % (2 * job.cp()) == 0) return true;
  findings.push_back(
      {Severity::error,
       fmt::format("Packed documents are padded to a multiple of {}, and CP {} cuts each into {} chunks.",
                   multiple, job.cp(), 2 * job.cp()),
       fmt::format("Set pad_seq_to_mult to {}, and pack the data again.", job.length_multiple()),
       "te-dropped-tokens"});
  return true;
}

}  // namespace

std::vector<Rule> size_rules() {
  return {{"world-size", world_size}, {"expert-world", expert_world},       {"global-batch", global_batch},
          {"ramp-up", ramp_up},       {"sequence-length", sequence_length}, {"pack-padding", pack_padding}};
}

}  // namespace cplab::preflight
