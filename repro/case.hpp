#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "step/outcome.hpp"
#include "step/scenario.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// A reported failure, as its file has it. docs/cases.md describes the format.
struct Case {
  static constexpr int kSchemaVersion = 1;
  static constexpr size_t kLongestId = 100;

  std::string id;
  std::vector<std::string> faults;
  Outcome expected_outcome = Outcome::pass;
  std::optional<std::string> expected_message;  ///< Part of the broken run's message.
  Json expected_place = Json::object();         ///< Some members of that run's "where".

  Json scenario;
  Json broken;  ///< Keys that differ for that run.
  Json fixed;
  std::shared_ptr<const std::vector<Record>> records;

  /// Title, source, kind, cause, remedy and the like: checked, and then only passed on to reports.
  Json notes;

  Json signatures = Json::array();  ///< How it looks in a log: checked, and then for triage to read.

  /// The command that runs it as it is now, with whatever was changed.
  std::vector<std::string> rerun;

  Json shrunk_from;  ///< For the report, if shrinking made it.

  /// Whether anything tells the broken run from the fixed one.
  bool has_two_runs() const { return !faults.empty() || broken != fixed; }

  /// Returns the keys of `scenario` with those of `overrides`, which is `broken` or `fixed`, in their place.
  Json keys_with(const Json& overrides) const;

  Scenario base_scenario() const;
  Scenario broken_scenario() const;
  Scenario fixed_scenario() const;
};

/// Throws an InputError that names the field.
Case parse_case(const Json& json);

/// The file that parses to it, less any records' contents; and that file's "expect".
std::string case_text(const Case& item);
Json expectation_of(const Case& item);

/// Returns the case as a report's result, without any runs. `repro --list` prints these.
Json describe_case(const Case& item);

/// Throws an InputError if either run of the case would not fit in the free memory.
void require_memory_for(const Case& item);

/// Every `kind` that a case may have.
Names case_kinds();

/// The scenario key and the JSON value of KEY=VALUE.
std::pair<std::string, Json> parse_setting(std::string_view setting);

/// What the command line changes in a case.
struct CaseChanges {
  std::vector<std::string> settings;  ///< KEY=VALUE, where KEY may begin with "broken." or "fixed.".
  std::shared_ptr<const std::vector<Record>> records;
  std::optional<int64_t> seed;
};

/// With other shapes than the report's, only the kind of outcome is expected, and neither the message nor the
/// place.
Case changed(Case original, const CaseChanges& changes);

}  // namespace cplab
