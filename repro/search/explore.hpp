#pragma once

#include <functional>
#include <string>
#include <vector>

#include "repro/runner.hpp"

namespace cplab {

/// What `cplab explore` is asked to try.
struct Exploration {
  int64_t seed = 0;
  Range draws{0, 100};  ///< The indices of the seed's scenarios to run.
  std::vector<std::string> faults;
  std::vector<std::string> settings;  ///< Each is KEY=VALUE, and fixes that key in every draw.

  /// Returns the words of a command that runs one draw again.
  std::function<std::vector<std::string>(int64_t index)> rerun;
};

/// Runs each drawn scenario and checks it against the reference. `report` must be empty. It gets a summary,
/// followed by one shrunk case for the first scenario that fails with each symptom. If the exploration has no
/// faults, any failure is a bug in cplab and fails the report.
void explore(const Exploration& exploration, const CaseOptions& options, Report& report);

}  // namespace cplab
