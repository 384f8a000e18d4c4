#include "verify/subjects/examination.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/machine.hpp"
#include "verify/subjects/causes.hpp"
#include "verify/subjects/links.hpp"
#include "verify/subjects/shrink.hpp"
#include "verify/subjects/step_trial.hpp"

namespace cplab::subjects {
namespace {

/// An offer is given up after this many trials in a row get no answer, since each costs a timeout or a
/// restart.
constexpr int kMostLosses = 5;
constexpr int kMostLossesFromTheStart = 2;

/// When a hang is rerun, it counts as a hang after this many times the duration of the slowest passing trial.
constexpr double kPatience = 10;
constexpr double kLeastPatienceSeconds = 3;
constexpr int kMostLossesInShrinking = 8;
constexpr double kShrinkingSeconds = 60;

}  // namespace

Json outcome_json(const TrialOutcome& outcome) {
  Json json{{"verdict", name_of(outcome.verdict)}, {"message", outcome.message}};
  if (outcome.flaw != Flaw::none) json["flaw"] = name_of(outcome.flaw);
  if (outcome.rank) json["rank"] = *outcome.rank;
  if (outcome.token) json["token"] = *outcome.token;
  if (!outcome.tensor.empty()) json["tensor"] = outcome.tensor;
  if (!outcome.source.empty()) json["source"] = outcome.source;
  if (!outcome.explanation.empty()) json["explanation"] = outcome.explanation;
  json.update(outcome.numbers);
  return json;
}

std::string Examination::name_of(const TrialSpec& spec) const {
  return fmt::format("{}/{}/{}", subject_->greeting().name, offer_->name, spec.text(offer_->operation));
}

Json Examination::result_of(const PlannedTrial& planned, Progress& progress) {
  const TrialSpec& spec = planned.spec;
  const double start = wall_seconds();
  const TrialOutcome outcome = first_run(spec);
  const bool failed = is_failure(outcome.verdict, spec.is_awkward(*offer_));
  Json result{{"type", "trial"},       {"name", name_of(spec)},
              {"offer", offer_->name}, {"op", cplab::name_of(offer_->operation)},
              {"cp", spec.cp},         {"lengths", spec.lengths},
              {"packed", spec.packed}};
  if (offer_->operation == Operation::step)
    result.update({{"dp", spec.step.dp}, {"explanation", Json::array()}});
  result.update(outcome_json(outcome));
  const bool is_known = failed && request_->known.accepts(name_of(spec), outcome.verdict);
  result.update({{"failed", failed}, {"known", is_known}, {"seconds", wall_seconds() - start}});
  if (!planned.cases.empty()) result["shape_of"] = planned.cases;
  if (!failed) return result;

  result["cases"] = matching_cases(*cases_, *offer_, planned, outcome);
  if (!outcome.explanation.empty()) result["causes"] = describe_causes(outcome.explanation);
  Json rerun = request_->rerun;
  const Trials showing = is_known ? Trials{spec} : follow_up(spec, outcome, result, progress);
  for (const TrialSpec& one : showing) rerun.insert(rerun.end(), {"--trial", name_of(one)});
  result["rerun"] = rerun;
  if (request_->save && offer_->operation == Operation::step && outcome.verdict == Verdict::wrong)
    save_script(showing.back(), outcome, result);
  subject_->restart_before_next_use();
  return result;
}

TrialOutcome Examination::run(const TrialSpec& spec, double timeout_seconds, bool explains) {
  if (const std::optional<std::string> reason = spec.unsupported_reason(*offer_))
    return {Verdict::unsupported, *reason};
  const TrialCall call{*subject_, *offer_, spec, request_->shapes.seed, timeout_seconds};
  return offer_->operation == Operation::step ? run_step(call, explains) : request_->run_tensor_trial(call);
}

void Examination::save_script(const TrialSpec& spec, const TrialOutcome& outcome, Json& result) {
  auto saved =
      std::ranges::find_if(scripts_, [&](const auto& one) { return have_same_symptom(one.first, outcome); });
  if (saved == scripts_.end()) {
    const std::string script =
        script_of({*subject_, *offer_, spec, request_->shapes.seed, subject_->options().timeout_seconds});
    if (script.empty()) return;
    const std::string cause = outcome.explanation.empty()
                                  ? cplab::name_of(outcome.flaw)
                                  : fmt::format("{}", fmt::join(outcome.explanation, "-"));
    saved = scripts_.emplace(saved, outcome, request_->save(offer_->name + "-" + cause, script));
  }
  result["script"] = saved->second;
}

const TrialSpec* Examination::shrunk_before(const TrialOutcome& outcome) const {
  const auto found = std::ranges::find_if(
      shrunk_steps_, [&](const auto& one) { return have_same_symptom(one.first, outcome); });
  return found == shrunk_steps_.end() ? nullptr : &found->second;
}

TrialOutcome Examination::first_run(const TrialSpec& spec) {
  const double timeout = subject_->options().timeout_seconds;
  if (spec.unsupported_reason(*offer_)) return run(spec, timeout);  // Which asks the subject nothing.
  if (losses_ >= (has_answered_ ? kMostLosses : kMostLossesFromTheStart)) {
    has_skipped_ = true;
    return {Verdict::skipped,
            fmt::format("the subject gave no answer to {} in a row", counted(losses_, "trial"))};
  }
  const double start = wall_seconds();
  const int64_t states = subject_->fresh_states();
  const TrialOutcome outcome = run(spec, timeout);
  if (outcome.verdict == Verdict::pass) slowest_pass_ = std::max(slowest_pass_, wall_seconds() - start);
  losses_ = outcome.is_lost ? losses_ + 1 : 0;
  has_answered_ = has_answered_ || !outcome.is_lost;
  if (subject_->fresh_states() != states) history_.clear();
  if (history_.empty()) alone_[name_of(spec)] = outcome;
  history_.push_back(spec);
  return outcome;
}

const TrialOutcome& Examination::run_alone(const TrialSpec& spec, const TrialOutcome& expected) {
  if (const auto known = alone_.find(name_of(spec)); known != alone_.end()) return known->second;
  subject_->restart_before_next_use();
  return alone_[name_of(spec)] =
             run(spec, patience_for(expected), /*explains=*/!expected.explanation.empty());
}

double Examination::patience_for(const TrialOutcome& outcome) const {
  const double timeout = subject_->options().timeout_seconds;
  if (outcome.verdict != Verdict::hang || slowest_pass_ == 0) return timeout;
  return std::min(timeout, std::max(kPatience * slowest_pass_, kLeastPatienceSeconds));
}

Examination::Trials Examination::follow_up(const TrialSpec& spec, const TrialOutcome& outcome, Json& result,
                                           Progress& progress) {
  const TrialSpec* earlier = shrunk_before(outcome);
  if (earlier == nullptr && !have_same_symptom(run_alone(spec, outcome), outcome)) {
    result["alone"] = outcome_json(alone_.at(name_of(spec)));
    Trials trials = needed_before(spec, outcome);
    trials.push_back(spec);
    return trials;
  }
  if (!request_->shrinks) return {spec};
  progress.stage("shrinking");
  const TrialSpec smallest = earlier != nullptr ? *earlier : shrink(spec, outcome);
  if (earlier == nullptr && offer_->operation == Operation::step)
    shrunk_steps_.emplace_back(outcome, smallest);
  result["shrunk"] = {{"name", name_of(smallest)}};
  result["shrunk"].update(outcome_json(alone_.at(name_of(smallest))));
  return {smallest};
}

/// Finds the earlier trials that a failure depends on. The state that a framework keeps mostly comes from its
/// first or its latest call, so those two are tried. If neither suffices, all earlier trials are returned.
Examination::Trials Examination::needed_before(const TrialSpec& spec, const TrialOutcome& outcome) {
  Trials earlier(history_.begin(), history_.end() - 1);
  if (earlier.size() <= 1) return earlier;
  for (const TrialSpec& one : {earlier.front(), earlier.back()}) {
    subject_->restart_before_next_use();
    run(one, subject_->options().timeout_seconds);
    if (have_same_symptom(run(spec, patience_for(outcome)), outcome)) return {one};
  }
  return earlier;
}

TrialSpec Examination::shrink(const TrialSpec& spec, const TrialOutcome& outcome) {
  const double deadline = wall_seconds() + kShrinkingSeconds;
  int losses = 0;
  return shrink_trial(spec, *offer_, [&](const TrialSpec& variant) {
    const bool is_new = !alone_.contains(name_of(variant));
    if (is_new && (losses >= kMostLossesInShrinking || wall_seconds() > deadline ||
                   (outcome.is_lost && !has_answered_)))
      return false;
    const TrialOutcome& found = run_alone(variant, outcome);
    losses += is_new && found.is_lost ? 1 : 0;
    return have_same_symptom(found, outcome);
  });
}

}  // namespace cplab::subjects
