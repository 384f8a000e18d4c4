#include "repro/case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "repro/faults/faults.hpp"
#include "repro/signatures/signature.hpp"
#include "step/scenario_json.hpp"
#include "step/site.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

std::string parse_id(const Field& field) {
  std::string id = field.text();
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (!id.empty() && id.size() <= Case::kLongestId && std::ranges::all_of(id, allowed)) return id;
  throw InputError(fmt::format("id cannot be {}.", quote(id)),
                   "Use up to 100 letters, digits, hyphens, underscores and dots.");
}

/// Returns an object that holds the text of each of `keys`, or null for a key that is absent.
Json texts(const std::optional<Field>& object, const Names& keys) {
  Json result;
  for (const std::string_view key : keys) {
    const auto field = object ? object->find(key) : std::nullopt;
    result[std::string(key)] = field ? Json(field->text()) : Json();
  }
  return result;
}

void normalise_choice(Json& value, std::string_view field, const Names& choices) {
  if (!value.is_null()) value = choices[parse_choice(field, value.get<std::string>(), choices)];
}

Json parse_notes(const Field& file) {
  Json notes = texts(file, {"title", "project", "source", "source_title", "kind", "shrunk"});
  normalise_choice(notes["kind"], "kind", case_kinds());
  for (const auto& [key, members] : {std::pair<const char*, Names>{"cause", {"text", "status"}},
                                     {"remedy", {"text", "affected", "fixed_in", "next_failure"}}}) {
    const auto object = file.find(key);
    if (object) object->object(members);
    notes[key] = texts(object, members);
  }
  normalise_choice(notes["cause"]["status"], "cause.status", {"confirmed", "inferred"});
  notes["reported"] = texts(file.at("expect"), {"reported"})["reported"];
  return notes;
}

Json parse_place(const Field& where) {
  where.object({"pass", "stage", "layer", "tensor", "rank", "token"});
  Json place = Json::object();
  if (const auto pass = where.find("pass")) place["pass"] = name_of(pass->choice<Direction>());
  if (const auto stage = where.find("stage")) place["stage"] = name_of(stage->choice<Stage>());
  if (const auto tensor = where.find("tensor")) place["tensor"] = tensor->text();
  for (const char* key : {"layer", "rank", "token"}) {
    if (const auto number = where.find(key)) place[key] = number->integer(0, INT64_MAX);
  }
  return place;
}

Json checked_signatures(const Field& list) {
  Names keys = scenario_keys();
  keys.emplace_back("documents");
  for (const triage::Signature& signature : triage::parse_signatures(list)) {
    for (const auto& entry : signature.set) {
      if (std::ranges::count(keys, entry.first) == 0)
        throw InputError(fmt::format("a signature sets the unknown key {}.", quote(entry.first)),
                         suggest(entry.first, keys));
    }
  }
  return list.json();
}

Json overrides(const Field& file, std::string_view key) {
  const auto field = file.find(key);
  return field ? field->object(scenario_keys()).json() : Json::object();
}

Scenario scenario_with(const Case& item, const Json& overrides, const std::string& name) {
  const Json merged = item.keys_with(overrides);
  return parse_scenario(Field(merged, overrides.empty() ? "scenario" : name), item.records);
}

void validate(const Case& item) {
  item.base_scenario();
  item.broken_scenario();
  item.fixed_scenario();
}

void apply_setting(Case& item, std::string_view setting) {
  Json* target = &item.scenario;
  setting = trim(setting);
  if (setting.starts_with("broken.") || setting.starts_with("fixed.")) {
    target = setting.front() == 'b' ? &item.broken : &item.fixed;
    setting.remove_prefix(setting.find('.') + 1);
  }
  const auto [key, value] = parse_setting(setting);
  if (item.records && (key == "lengths" || key == "cu_seqlens")) {
    throw InputError("the lengths are already given by --data.", "Leave out either --data or this setting.");
  }
  set_key(*target, key, value);
}

}  // namespace

Names case_kinds() {
  return {"all_to_all_heads",
          "attention_semantics_dropped",
          "backward_only",
          "collective_desync",
          "conv_halo_ssm_state",
          "cp_not_applied",
          "empty_or_masked_shard",
          "gpu_runtime",
          "label_shift",
          "length_alignment",
          "loss_normalization",
          "lse_merge_numerics",
          "memory_and_index_limits",
          "padded_vs_real_boundaries",
          "position_encoding",
          "replica_consistency",
          "token_order_layout",
          "uninitialised_state",
          "unsupported_combination",
          "wrong_tensor_or_axis_sharded"};
}

std::pair<std::string, Json> parse_setting(std::string_view setting) {
  const size_t equals = setting.find('=');
  if (equals == std::string_view::npos)
    throw InputError("it has no value.", "Write KEY=VALUE, as in --set cp=4.");
  std::string key(trim(setting.substr(0, equals)));
  std::ranges::replace(key, '-', '_');
  return {key, value_from_text(key, trim(setting.substr(equals + 1)))};
}

Json Case::keys_with(const Json& overrides) const {
  Json merged = scenario;
  for (const auto& [key, value] : overrides.items()) set_key(merged, key, value);
  return merged;
}

Scenario Case::base_scenario() const {
  return scenario_with(*this, Json::object(), "scenario");
}

Scenario Case::broken_scenario() const {
  return scenario_with(*this, broken, "broken");
}

Scenario Case::fixed_scenario() const {
  return scenario_with(*this, fixed, "fixed");
}

Case parse_case(const Json& json) {
  const Field file(json, "");
  require_version(file.at("schema_version"), Case::kSchemaVersion);
  file.object({"schema_version", "id", "title", "project", "source", "source_title", "kind", "scenario",
               "broken", "fixed", "faults", "expect", "shrunk", "cause", "remedy", "signatures"});
  const Field expect = file.at("expect");
  expect.object({"outcome", "message", "where", "reported"});

  Case item{.id = parse_id(file.at("id")),
            .expected_outcome = expect.at("outcome").choice<Outcome>(),
            .scenario = file.at("scenario").object(scenario_keys()).json(),
            .broken = overrides(file, "broken"),
            .fixed = overrides(file, "fixed"),
            .notes = parse_notes(file)};
  if (const auto message = expect.find("message")) item.expected_message = message->text();
  if (const auto where = expect.find("where")) item.expected_place = parse_place(*where);
  if (const auto faults = file.find("faults")) {
    const Names names = fault_names();
    for (const Field& fault : faults->list())
      item.faults.emplace_back(names[parse_choice("faults", fault.text(), names)]);
  }
  if (const auto signatures = file.find("signatures")) item.signatures = checked_signatures(*signatures);
  if (!item.has_two_runs() && item.expected_outcome != Outcome::pass) {
    throw InputError("faults is empty, and nothing else tells the broken run from the fixed one.",
                     "Name a fault, or give a broken or fixed object.");
  }
  validate(item);
  return item;
}

void require_memory_for(const Case& item) {
  require_free_memory(
      item.id, std::max(item.broken_scenario().estimated_bytes(), item.fixed_scenario().estimated_bytes()),
      "Use shorter lengths, fewer of them at once (micro_batch) or a narrower model (hidden).");
}

Case changed(Case original, const CaseChanges& changes) {
  Case item = std::move(original);
  item.records = changes.records;
  for (const std::string& setting : changes.settings) {
    reading("--set " + quote(setting), [&] { apply_setting(item, setting); });
  }
  if (changes.seed) item.scenario["seed"] = *changes.seed;
  if (changes.records || !changes.settings.empty()) {
    item.expected_message.reset();
    item.expected_place.clear();
  }
  reading(item.id, [&] { validate(item); });
  return item;
}

}  // namespace cplab
