#include "repro/subjects/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/results.hpp"
#include "repro/catalogue.hpp"
#include "repro/subjects/links.hpp"
#include "repro/subjects/shrink.hpp"
#include "repro/subjects/trial.hpp"
#include "runtime/machine.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace cplab::subjects {
namespace {

/// An offer that has been lost this often in a row is given up: each time costs a timeout or a start.
constexpr int kMostLosses = 5;
constexpr int kMostLossesFromTheStart = 2;

/// While shrinking, a hang is called after this many times the slowest pass, and no more of them are waited
/// for.
constexpr double kPatience = 10;
constexpr double kLeastPatienceSeconds = 3;
constexpr int kMostLossesInShrinking = 8;
constexpr double kShrinkingSeconds = 60;

Json outcome_json(const TrialOutcome& outcome) {
  Json json{{"verdict", name_of(outcome.verdict)}, {"message", outcome.message}};
  if (outcome.flaw != Flaw::none) json["flaw"] = name_of(outcome.flaw);
  if (outcome.rank) json["rank"] = *outcome.rank;
  if (outcome.token) json["token"] = *outcome.token;
  if (!outcome.tensor.empty()) json["tensor"] = outcome.tensor;
  if (!outcome.source.empty()) json["source"] = outcome.source;
  json.update(outcome.numbers);
  return json;
}

/// The trials of one offer.
class Examination {
 public:
  Examination(Subject& subject, const Offer& offer, Verification& request, const std::vector<Case>& cases)
      : subject_(&subject), offer_(&offer), request_(&request), cases_(&cases) {}

  std::string name_of(const TrialSpec& spec) const {
    return fmt::format("{}/{}/{}", subject_->greeting().name, offer_->name, spec.text(offer_->operation));
  }

  Json result_of(const PlannedTrial& planned, Progress& progress) {
    const TrialSpec& spec = planned.spec;
    const double start = wall_seconds();
    const TrialOutcome outcome = first_run(spec);
    const bool failed = is_failure(outcome.verdict, spec.is_awkward(*offer_));
    Json result{{"type", "trial"},       {"name", name_of(spec)},
                {"offer", offer_->name}, {"op", cplab::name_of(offer_->operation)},
                {"cp", spec.cp},         {"lengths", spec.lengths},
                {"packed", spec.packed}};
    result.update(outcome_json(outcome));
    const bool is_known = failed && request_->known.accepts(name_of(spec), outcome.verdict);
    result.update({{"failed", failed}, {"known", is_known}, {"seconds", wall_seconds() - start}});
    if (!planned.cases.empty()) result["shape_of"] = planned.cases;
    if (!failed) return result;

    result["cases"] = matching_cases(*cases_, *offer_, planned, outcome);
    TrialSpec smallest = spec;
    if (request_->shrinks && !is_known) {
      progress.stage("shrinking");
      smallest = shrink(spec, outcome);
      result["shrunk"] = {{"name", name_of(smallest)}};
      result["shrunk"].update(outcome_json(seen_.at(name_of(smallest))));
    }
    result["rerun"] = request_->rerun;
    result["rerun"].insert(result["rerun"].end(), {"--trial", name_of(smallest)});
    return result;
  }

 private:
  TrialOutcome run(const TrialSpec& spec, double timeout_seconds) {
    return seen_[name_of(spec)] =
               run_trial({*subject_, *offer_, spec, request_->shapes.seed, timeout_seconds});
  }

  TrialOutcome first_run(const TrialSpec& spec) {
    if (!spec.lacking_feature(*offer_) && losses_ >= (has_answered_ ? kMostLosses : kMostLossesFromTheStart))
      return {Verdict::skipped,
              fmt::format("the subject gave no answer to {} in a row", counted(losses_, "trial"))};
    const double start = wall_seconds();
    const TrialOutcome outcome = run(spec, subject_->options().timeout_seconds);
    if (outcome.verdict == Verdict::pass) slowest_pass_ = std::max(slowest_pass_, wall_seconds() - start);
    if (!spec.lacking_feature(*offer_)) {
      losses_ = outcome.is_lost ? losses_ + 1 : 0;
      has_answered_ = has_answered_ || !outcome.is_lost;
    }
    return outcome;
  }

  /// Failures of one bug soon come to the same small trials, which are run only once.
  TrialSpec shrink(const TrialSpec& spec, const TrialOutcome& outcome) {
    const double timeout = subject_->options().timeout_seconds;
    const double patience =
        outcome.verdict == Verdict::hang && slowest_pass_ > 0
            ? std::min(timeout, std::max(kPatience * slowest_pass_, kLeastPatienceSeconds))
            : timeout;
    const double deadline = wall_seconds() + kShrinkingSeconds;
    int losses = 0;
    return shrink_trial(spec, *offer_, [&](const TrialSpec& variant) {
      if (!seen_.contains(name_of(variant))) {
        if (losses >= kMostLossesInShrinking || wall_seconds() > deadline ||
            (outcome.is_lost && !has_answered_))
          return false;
        losses += run(variant, patience).is_lost ? 1 : 0;
      }
      return have_same_symptom(seen_.at(name_of(variant)), outcome);
    });
  }

  Subject* subject_;
  const Offer* offer_;
  Verification* request_;
  const std::vector<Case>* cases_;
  std::map<std::string, TrialOutcome> seen_;
  int losses_ = 0;
  bool has_answered_ = false;
  double slowest_pass_ = 0;
};

/// A shape with no offer before it is for every offer that has its keys.
void add_named(std::vector<std::vector<PlannedTrial>>& plans, const std::vector<Offer>& offers,
               std::string_view text) {
  const size_t slash = text.substr(0, text.find(':')).rfind('/');
  const std::string_view shape = text.substr(slash + 1);
  std::optional<size_t> only;
  if (slash != std::string_view::npos) {
    Names names;
    for (const Offer& offer : offers) names.emplace_back(offer.name);
    only = parse_choice("the offer", split(text.substr(0, slash), '/').back(), names);
  }
  std::optional<InputError> refusal;
  bool is_taken = false;
  for (size_t i = only.value_or(0); i <= only.value_or(offers.size() - 1); ++i) {
    try {
      const TrialSpec spec = parse_trial(shape, offers[i].operation);
      const auto is_same = [&](const PlannedTrial& other) {
        return other.spec.text(offers[i].operation) == spec.text(offers[i].operation);
      };
      if (std::ranges::none_of(plans[i], is_same)) plans[i].push_back({spec});
      is_taken = true;
    } catch (const InputError& error) {
      refusal = error;
    }
  }
  if (!is_taken) throw InputError(refusal->problem(), refusal->remedy());
}

}  // namespace

bool introduce(Subject& subject, Report& report) {
  try {
    const Greeting& greeting = subject.greeting();
    Json offers = Json::array();
    for (const Offer& offer : greeting.offers) {
      offers.push_back({{"name", offer.name},
                        {"op", name_of(offer.operation)},
                        {"layout", name_of(offer.scheme.kind)},
                        {"whole_pack", offer.scheme.cuts_whole_pack}});
    }
    report.describe(
        {{"subject", {{"name", greeting.name}, {"versions", greeting.versions}, {"offers", offers}}}});
    return true;
  } catch (const Failed& failed) {
    Json result{{"type", "trial"}, {"name", "start"}};
    result.update(outcome_json(failed.outcome));
    result.update({{"failed", true}, {"known", false}});
    result.erase("rank");
    report.add(result, /*finding=*/true);
    return false;
  }
}

std::vector<Offer> chosen_offers(Subject& subject, const std::vector<std::string>& named) {
  const std::vector<Offer>& all = subject.greeting().offers;
  Names names;
  for (const Offer& offer : all) names.emplace_back(offer.name);
  std::vector<bool> is_chosen(all.size(), named.empty());
  for (const std::string& name : named) is_chosen[parse_choice("--offer", name, names)] = true;
  std::vector<Offer> offers;
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_chosen[i]) offers.push_back(all[i]);
  }
  return offers;
}

bool verify(Subject& subject, Verification request, Report& report) {
  if (!introduce(subject, report)) return false;
  const std::vector<Offer> offers = chosen_offers(subject, request.offers);
  const std::vector<Case> cases = built_in_cases();
  std::vector<std::vector<PlannedTrial>> plans(offers.size());
  for (const std::string& text : request.trials)
    reading("--trial " + quote(text), [&] { add_named(plans, offers, text); });
  int64_t total = 0;
  for (size_t i = 0; i < offers.size(); ++i) {
    if (request.trials.empty()) plans[i] = plan_trials(offers[i], cases, request.shapes);
    total += std::ssize(plans[i]);
  }

  Progress progress(total, request.quiet);
  bool has_judged = false;
  for (size_t i = 0; i < offers.size(); ++i) {
    Examination examination(subject, offers[i], request, cases);
    for (const PlannedTrial& planned : plans[i]) {
      progress.next_of_many(examination.name_of(planned.spec));
      const Json result = examination.result_of(planned, progress);
      const bool is_left_out = result.at("verdict") == "unsupported" || result.at("verdict") == "skipped";
      has_judged = has_judged || !is_left_out;
      report.add(result, is_new_failure(result) || (is_left_out && request.fail_on_skip));
      if (result.contains("shrunk")) report.checkpoint();
    }
  }
  // A subject that supports nothing has not passed.
  if (!has_judged) report.fail();
  if (request.trials.empty() && request.offers.empty() && !request.known.unused().empty())
    report.annotate("no_longer_failing", request.known.unused());
  return true;
}

}  // namespace cplab::subjects
