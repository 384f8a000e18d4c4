#pragma once

#include <optional>
#include <string>

#include "diagnose/logs/reading.hpp"
#include "repro/case.hpp"
#include "repro/scenario_run.hpp"

namespace cplab::triage {

/// A case's broken run, on the values that a log gives.
struct Rerun {
  std::optional<Case> item;       ///< The case with the log's values, if they make a valid scenario.
  Json assumed = Json::object();  ///< The scenario keys that the log did not give, with the values assumed.
  std::string skip_reason;        ///< Why it was not run, if it was not.
  Json outcome;
  std::optional<bool> has_symptom;
};

Rerun rerun_case(const Case& original, const Reading& reading, const ScenarioRunner& run);

}  // namespace cplab::triage
