#pragma once

#include "step/scenario.hpp"
#include "support/json_fields.hpp"

namespace cplab {

/// Returns the name of every key of a scenario. docs/cases.md describes them.
Names scenario_keys();

/// Reads a scenario, fills in its defaults and validates it. `records`, if given, take the place of
/// `lengths`.
Scenario parse_scenario(const Field& object,
                        const std::shared_ptr<const std::vector<Record>>& records = nullptr);

/// Returns the scenario's keys with their defaults written out, leaving out the optional features that are
/// off. Parsing the result gives the same scenario, apart from the contents of any records.
Json to_json(const Scenario& scenario);

/// Returns only those keys of the scenario that are not at their default.
Json briefly(const Scenario& scenario);

/// Sets a key of `scenario`, and drops any other key that says the same thing another way. Null removes the
/// key.
void set_key(Json& scenario, const std::string& key, const Json& value);

/// Returns the JSON value that `--set key=text` means. For example, `lengths=4k,5` means [4096, 5].
Json value_from_text(std::string_view key, std::string_view text);

}  // namespace cplab
