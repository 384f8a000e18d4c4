#pragma once

#include <optional>
#include <string>

#include "diagnose/launch/settings.hpp"
#include "reports/report.hpp"
#include "repro/scenario_run.hpp"

namespace cplab {

struct CheckRequest {
  preflight::Settings settings;
  std::optional<std::string> data;
  int64_t most_records = 1000;
  ScenarioRunner run;      ///< If it is set, a step of the launch is run on a tiny model.
  bool is_strict = false;  ///< A warning fails the report too.
};

/// Adds a result for each finding, errors first, and says under "launch" what was understood.
void check_launch(const CheckRequest& request, Report& report);

}  // namespace cplab
