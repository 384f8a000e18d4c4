#pragma once

#include "step/scenario.hpp"
#include "support/json_fields.hpp"

namespace cplab {

/// Every key of a scenario. docs/cases.md describes them.
Names scenario_keys();

/// Fills in the defaults and validates. `records`, if given, take the place of `lengths`.
Scenario parse_scenario(const Field& object,
                        const std::shared_ptr<const std::vector<Record>>& records = nullptr);

/// With every default written out. Parsing it gives the same scenario, less any records' contents.
Json to_json(const Scenario& scenario);

/// The same with only the keys that are not at their default.
Json briefly(const Scenario& scenario);

/// Sets a key of `scenario`, and drops any other key that says the same thing another way. Null removes the
/// key.
void set_key(Json& scenario, const std::string& key, const Json& value);

/// The JSON value that `--set key=text` means: `lengths=4k,5` is [4096, 5].
Json value_from_text(std::string_view key, std::string_view text);

}  // namespace cplab
