#include "verify/subjects/step_trial.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace cplab::subjects {
namespace {

/// Returns the members that describe the trial. Every process builds the same batch and model from them.
Json step_request(const TrialCall& call, const char* op) {
  const TrialSpec& spec = call.spec;
  std::vector<int64_t> prompts = spec.step.prompts;
  prompts.resize(spec.lengths.size());
  Json request{{"op", op},
               {"offer", call.offer.name},
               {"cp", spec.cp},
               {"dp", spec.step.dp},
               {"seed", call.seed},
               {"lengths", spec.lengths},
               {"prompts", prompts},
               {"packed", spec.packed},
               {"slots", spec.row_slots()},
               {"padding", spec.step.pads_left ? "left" : "right"},
               {"microbatches", spec.step.microbatches}};
  if (spec.mask.kind == MaskKind::window) request["window"] = spec.mask.window;
  return request;
}

/// Runs the step on every rank, and returns the paths of their results.
std::vector<std::string> run_ranks(const TrialCall& call) {
  std::vector<std::string> outputs;
  std::vector<Json> requests;
  for (int rank = 0; rank < call.spec.cp * call.spec.step.dp; ++rank) {
    const std::filesystem::path output = call.subject.workspace().file(fmt::format("step-{}.pt", rank));
    std::error_code ignored;
    std::filesystem::remove(output, ignored);  // The last trial's must not pass for this one's.
    outputs.push_back(output);
    requests.emplace_back(step_request(call, "step")).update({{"rank", rank}, {"output", output.string()}});
  }
  if (call.offer.needs_restarts) call.subject.restart_before_next_use();
  call.subject.ask(fmt::format("{} at CP {} and DP {}", call.offer.name, call.spec.cp, call.spec.step.dp),
                   requests, call.timeout_seconds);
  return outputs;
}

/// A rerun's timeout may be far shorter than --timeout, and is meant only for the ranks.
Answer ask_reference(const TrialCall& call, const Json& request) {
  return call.subject.reference()
      .ask(call.offer.name, {request}, call.subject.options().timeout_seconds)
      .front();
}

/// With no `outputs`, the reference process only runs the step at CP 1.
TrialOutcome judge_step(const TrialCall& call, const std::vector<std::string>& outputs, bool explains) {
  Json request = step_request(call, "judge");
  request.update({{"outputs", outputs}, {"explain", explains}});
  try {
    return ask_reference(call, request)
        .judgement.value_or(TrialOutcome{Verdict::garbled, "the subject's answer has no judgement"});
  } catch (const Failed& failed) {
    TrialOutcome outcome = failed.outcome;
    outcome.rank.reset();
    if (outcome.verdict != Verdict::unsupported)
      outcome.message = "in the CP 1 reference: " + outcome.message;
    return outcome;
  }
}

}  // namespace

TrialOutcome run_step(const TrialCall& call, bool explains) {
  call.subject.reference().launch(1);
  try {
    return judge_step(call, run_ranks(call), explains);
  } catch (const Failed& failed) {
    TrialOutcome outcome = failed.outcome;
    if (!outcome.is_lost && is_failure(outcome.verdict, call.spec.is_awkward(call.offer))) {
      if (const TrialOutcome alone = judge_step(call, {}, /*explains=*/false); alone.verdict != Verdict::pass)
        outcome.numbers["error_at_cp_1"] = alone.message;
    }
    return outcome;
  }
}

std::string script_of(const TrialCall& call) {
  try {
    return ask_reference(call, step_request(call, "script")).script;
  } catch (const Failed& failed) {
    note("The subject wrote no script for --save: " + failed.outcome.message);
    return "";
  }
}

}  // namespace cplab::subjects
