#include "verify/subjects/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "support/error.hpp"
#include "support/json_fields.hpp"
#include "verify/subjects/causes.hpp"

namespace cplab::subjects {
namespace {

constexpr size_t kLongestName = 60;
constexpr size_t kLongestText = 1000;
constexpr int64_t kMostOffers = 100;

/// Names go into trials' names, and so into commands and patterns.
std::string name_in(const Field& field) {
  const std::string name = field.text();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kLongestName && name.front() != '-' &&
      std::ranges::all_of(name, is_plain))
    return name;
  throw InputError(fmt::format("{} cannot be {}.", field.path(), quote(name)),
                   "Use letters, digits, -, _ and dots.");
}

std::string text_in(const Field& object, const char* key) {
  const std::optional<Field> field = object.find(key);
  return field ? field->text().substr(0, kLongestText) : "";
}

std::vector<std::string> texts_in(const Field& list) {
  std::vector<std::string> texts;
  for (const Field& one : list.list()) texts.push_back(one.text().substr(0, kLongestText));
  return texts;
}

std::vector<std::string> causes_in(const Field& list) {
  const Names known = cause_names();
  std::vector<std::string> names = texts_in(list);
  for (const std::string& name : names) parse_choice(list.path(), name, known);
  return names;
}

/// JSON has no NaN, so null stands for any number that is not finite.
Json number_or_null(const Field& field) {
  return field.json().is_null() ? Json() : Json(field.number());
}

TrialOutcome parse_judgement(const Field& field) {
  TrialOutcome outcome{.message = text_in(field, "message"), .tensor = text_in(field, "tensor")};
  Json& numbers = outcome.numbers;
  if (const auto flaw = field.find("flaw")) outcome.flaw = flaw->choice<Flaw>();
  if (outcome.flaw != Flaw::none) outcome.verdict = Verdict::wrong;
  if (const auto rank = field.find("rank"))
    outcome.rank = static_cast<int>(rank->integer(0, TrialSpec::kMostProcesses - 1));
  for (const char* key : {"max_error", "tolerance", "reference_loss"}) {
    if (const auto number = field.find(key)) numbers[key] = number->number();
  }
  for (const char* key : {"parameters", "wrong_parameters"}) {
    if (const auto count = field.find(key)) numbers[key] = count->integer(0, INT64_MAX);
  }
  if (const auto losses = field.find("losses")) {
    for (const Field& loss : losses->list()) numbers["losses"].push_back(number_or_null(loss));
  }
  if (const auto names = field.find("explanation")) outcome.explanation = causes_in(*names);
  if (const auto modules = field.find("modules")) numbers["modules"] = texts_in(*modules);
  if (const auto equals = field.find("equals")) {
    for (const Field& names : equals->list()) numbers["equals"].push_back(causes_in(names));
  }
  if (const auto place = field.find("departs")) {
    const Names passes{"forward", "backward"};
    const Field pass = place->at("pass");
    numbers["departs"] = {{"module", text_in(*place, "module")},
                          {"pass", passes[parse_choice(pass.path(), pass.text(), passes)]}};
  }
  if (const auto cut = field.find("search_cut_short"); cut && cut->boolean())
    numbers["search_cut_short"] = true;
  return outcome;
}

Names strategies_of(Operation operation) {
  if (operation == Operation::attention) return {"ring", "all-gather", "all-to-all", "hierarchical"};
  return {has_taps(operation) ? "halo" : "state", "all-to-all"};
}

Offer parse_offer(const Field& field) {
  Offer offer{name_in(field.at("name")),
              field.at("op").choice<Operation>(),
              {field.at("layout").choice<LayoutKind>()}};
  if (const auto whole = field.find("whole_pack")) offer.scheme.cuts_whole_pack = whole->boolean();
  if (const auto features = field.find("features")) {
    for (const Field& feature : features->list()) offer.features.push_back(feature.choice<Feature>());
  }
  if (offer.operation == Operation::shard) return offer;
  if (offer.operation == Operation::step) {
    if (const auto asked = field.find("on_request")) offer.is_on_request = asked->boolean();
    if (const auto slow = field.find("slow")) offer.is_slow = slow->boolean();
    if (const auto fresh = field.find("fresh")) offer.needs_restarts = fresh->boolean();
    if (const auto shims = field.find("shims")) offer.shims = texts_in(*shims);
    return offer;
  }
  if (const auto single = field.find("single_rank")) offer.is_single_rank = single->boolean();
  if (const auto forward = field.find("forward_only")) offer.is_forward_only = forward->boolean();
  if (const auto strategy = field.find("strategy")) {
    const Names strategies = strategies_of(offer.operation);
    offer.strategy = strategies[parse_choice(strategy->path(), strategy->text(), strategies)];
  }
  return offer;
}

}  // namespace

Greeting parse_greeting(const Json& message) {
  const Field field(message, "");
  require_version(field.at("protocol"), kProtocol);
  Greeting greeting{name_in(field.at("name"))};
  if (const auto versions = field.find("versions"); versions && versions->json().is_object()) {
    for (const auto& item : versions->json().items())
      greeting.versions[item.key()] = text_in(*versions, item.key().c_str());
  }
  if (const auto model = field.find("model"))
    greeting.model = {{"name", text_in(*model, "name")}, {"summary", text_in(*model, "summary")}};
  if (const auto restarts = field.find("restarts")) greeting.restarts = restarts->boolean();
  if (const auto copies = field.find("copies")) greeting.makes_copies = copies->boolean();
  const std::vector<Field> offers = field.at("offers").list();
  check_range("the number of offers", std::ssize(offers), 1, kMostOffers);
  for (const Field& one : offers) {
    Offer offer = parse_offer(one);
    if (std::ranges::count(greeting.offers, offer.name, &Offer::name) > 0)
      throw InputError(fmt::format("two offers are named {}.", quote(offer.name)),
                       "Give each a name of its own.");
    greeting.offers.push_back(std::move(offer));
  }
  return greeting;
}

Answer parse_answer(std::string_view line, int64_t id) {
  const Json json = Json::accept(line) ? parse_json(line) : Json();
  if (!json.is_object()) throw InputError("that is not a JSON object.", "Print anything else to stderr.");
  const Field field(json, "");
  field.at("id").integer(id, id);
  Answer answer{field.at("status").choice<Status>(), text_in(field, "message"), text_in(field, "source")};
  if (const auto seconds = field.find("seconds")) {
    for (const Field& one : seconds->list()) {
      if (answer.seconds.emplace_back(one.number()) <= 0)
        throw InputError(one.path() + " is not above 0.", "Time each step.");
    }
  }
  if (const auto queued = field.find("queued_seconds")) {
    for (const Field& one : queued->list()) answer.queued_seconds.push_back(one.number());
  }
  if (const auto judgement = field.find("judgement")) answer.judgement = parse_judgement(*judgement);
  if (const auto script = field.find("script")) answer.script = script->text();
  return answer;
}

}  // namespace cplab::subjects
