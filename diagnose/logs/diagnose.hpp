#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/launch/settings.hpp"
#include "reports/report.hpp"
#include "repro/case.hpp"
#include "repro/scenario_run.hpp"

namespace cplab::triage {

struct Request {
  std::vector<std::string> logs;
  preflight::Settings asked;  ///< What the user says of the launch.
  std::vector<Case> cases;    ///< Whose signatures to look for.
  ScenarioRunner run;         ///< Reruns a case on the values that a log gives.
};

/// Adds a result for each signature that fits the logs, best first, after running its case on what they say.
/// Without a diagnosis, the report fails. Returns the best one's case, if any has one.
std::optional<Case> diagnose(const Request& request, Report& report);

/// Returns the text of startup.json: the signatures of errors that state their own cause, and so have no
/// case.
std::string_view startup_signatures();

}  // namespace cplab::triage
