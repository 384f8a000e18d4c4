#include "verify/subjects/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/results.hpp"
#include "repro/catalogue.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"
#include "verify/subjects/examination.hpp"

namespace cplab::subjects {
namespace {

size_t slash_before_shape(std::string_view trial) {
  return trial.substr(0, trial.find(':')).rfind('/');
}

/// Whether an offer gets trials that do not name it. --model asks for training steps: the usual ones or, if
/// the subject has none, those that run on request.
bool is_usual(const Offer& offer, Subject& subject, const Verification& request) {
  if (!request.offers.empty()) return true;
  if (subject.options().model.empty()) return !offer.is_on_request;
  const auto is_usual_step = [](const Offer& one) {
    return one.operation == Operation::step && !one.is_on_request;
  };
  return is_usual_step(offer) ||
         (offer.is_on_request && std::ranges::none_of(subject.greeting().offers, is_usual_step));
}

/// A shape with no offer before it is for every usual offer that has its keys.
void add_named(std::vector<std::vector<PlannedTrial>>& plans, const std::vector<Offer>& offers,
               const std::vector<bool>& are_usual, std::string_view text) {
  const std::string_view shape = text.substr(slash_before_shape(text) + 1);
  std::optional<size_t> only;
  if (const std::optional<std::string> named = offer_in(text)) {
    Names names;
    for (const Offer& offer : offers) names.emplace_back(offer.name);
    only = parse_choice("the offer", *named, names);
  }
  InputError refusal("no offer of the subject runs unless it is named.", "Name one with --offer.");
  bool is_taken = false;
  for (size_t i = only.value_or(0); i <= only.value_or(offers.size() - 1); ++i) {
    if (!only && !are_usual[i]) continue;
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
  if (!is_taken) throw InputError(refusal.problem(), refusal.remedy());
}

/// Adds to the description of the subject the shims of the offers that will run, and the offers that run only
/// on request and will not.
void describe_choice(const std::vector<Offer>& offers, const std::vector<std::vector<PlannedTrial>>& plans,
                     const Verification& request, Report& report) {
  Json subject = report.to_json().at("environment").at("subject");
  for (size_t i = 0; i < offers.size(); ++i) {
    if (offers[i].operation != Operation::step) continue;
    if (plans[i].empty()) {
      if (request.trials.empty()) subject["not_run"].push_back(offers[i].name);
      continue;
    }
    Json& shims = *subject.emplace("shims", Json::array()).first;
    for (const std::string& shim : offers[i].shims) {
      if (std::ranges::count(shims, Json(shim)) == 0) shims.push_back(shim);
    }
  }
  report.describe({{"subject", subject}});
}

}  // namespace

std::optional<std::string> offer_in(std::string_view trial) {
  const size_t slash = slash_before_shape(trial);
  if (slash == std::string_view::npos) return std::nullopt;
  return std::string(split(trial.substr(0, slash), '/').back());
}

bool introduce(Subject& subject, Report& report) {
  try {
    const Greeting& greeting = subject.greeting();
    Json offers = Json::array();
    for (const Offer& offer : greeting.offers) {
      offers.push_back({{"name", offer.name},
                        {"op", name_of(offer.operation)},
                        {"layout", name_of(offer.scheme.kind)},
                        {"whole_pack", offer.scheme.cuts_whole_pack}});
      if (offer.is_single_rank) offers.back()["single_rank"] = true;
      if (offer.is_forward_only) offers.back()["forward_only"] = true;
      if (offer.operation == Operation::step) offers.back()["shims"] = offer.shims;
    }
    if (!subject.options().model.empty() && greeting.model.is_null()) {
      throw InputError(fmt::format("the subject {} does not take a model.", quote(greeting.name)),
                       "Leave out --model, or give it to --subject transformers.");
    }
    Json description{{"name", greeting.name}, {"versions", greeting.versions}, {"offers", offers}};
    if (!greeting.model.is_null()) description["model"] = greeting.model;
    report.describe({{"subject", description}});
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
  std::vector<bool> are_usual;
  for (const Offer& offer : offers) are_usual.push_back(is_usual(offer, subject, request));
  for (const std::string& text : request.trials)
    reading("--trial " + quote(text), [&] { add_named(plans, offers, are_usual, text); });
  int64_t total = 0;
  for (size_t i = 0; i < offers.size(); ++i) {
    if (request.trials.empty() && are_usual[i]) plans[i] = plan_trials(offers[i], cases, request.shapes);
    total += std::ssize(plans[i]);
  }
  describe_choice(offers, plans, request, report);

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
      report.checkpoint();
    }
    // No list of known failures excuses that.
    if (examination.was_given_up_untested()) report.fail();
  }
  // A subject that supports nothing has not passed.
  if (!has_judged) report.fail();
  if (request.trials.empty() && request.offers.empty() && !request.known.unused().empty())
    report.annotate("no_longer_failing", request.known.unused());
  return true;
}

}  // namespace cplab::subjects
