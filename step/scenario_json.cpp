#include "step/scenario_json.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "step/scenario_keys.hpp"
#include "support/byte_count.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

/// Returns null if no key has this name.
const ScenarioKey* find_scenario_key(std::string_view name) {
  const std::vector<ScenarioKey>& table = scenario_key_table();
  const auto found = std::ranges::find(table, name, &ScenarioKey::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

Names scenario_keys() {
  Names names;
  for (const ScenarioKey& key : scenario_key_table()) names.push_back(key.name);
  return names;
}

Scenario parse_scenario(const Field& object, const std::shared_ptr<const std::vector<Record>>& records) {
  for (const auto& [key, value] : object.object(scenario_keys()).json().items()) {
    if (value.is_null())
      throw InputError(fmt::format("{} is null.", key), "Give it a value, or leave it out for its default.");
  }
  Scenario scenario{.records = records};
  for (const ScenarioKey& key : scenario_key_table()) {
    if (key.read) key.read(object, scenario);
  }
  scenario.validate();
  return scenario;
}

Json to_json(const Scenario& scenario) {
  Json json;
  for (const ScenarioKey& key : scenario_key_table()) {
    if (Json value = key.write(scenario); !value.is_null()) json[std::string(key.name)] = std::move(value);
  }
  return json;
}

Json briefly(const Scenario& scenario) {
  const Json all = to_json(scenario);
  const auto means_the_same = [&](const Json& keys) {
    try {
      return to_json(parse_scenario(Field(keys, ""))) == all;
    } catch (const InputError&) {
      return false;
    }
  };
  Json brief = all;
  brief.erase("world_size");  // It follows from dp, which is the easier of the two to read.
  for (const auto& item : all.items()) {
    Json without = brief;
    without.erase(item.key());
    if (means_the_same(without)) brief = std::move(without);
  }
  return brief;
}

void set_key(Json& scenario, const std::string& key, const Json& value) {
  if (const ScenarioKey* found = find_scenario_key(key); found != nullptr && found->displace)
    found->displace(scenario);
  scenario[key] = value;
  if (value.is_null()) scenario.erase(key);
}

Json value_from_text(std::string_view key, std::string_view text) {
  const ScenarioKey* found = find_scenario_key(key);
  if (found == nullptr)
    throw InputError(fmt::format("unknown key {}.", quote(key)), suggest(key, scenario_keys()));
  if (text == "null") return nullptr;
  switch (found->type) {
    case ScenarioKey::Type::boolean:
      return parse_choice(key, text, {"false", "true"}) == 1;
    case ScenarioKey::Type::number:
      return parse_size(key, text);
    case ScenarioKey::Type::numbers:
      return parse_sizes(key, text);
    case ScenarioKey::Type::bytes:
      return parse_byte_count(key, text);
    case ScenarioKey::Type::text:
      break;
  }
  return std::string(text);
}

}  // namespace cplab
