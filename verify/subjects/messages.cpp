#include "verify/subjects/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "support/error.hpp"
#include "support/json_fields.hpp"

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
  return answer;
}

}  // namespace cplab::subjects
