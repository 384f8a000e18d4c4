#pragma once

#include <functional>
#include <string>
#include <vector>

#include "repro/runner.hpp"

namespace cplab {

struct Exploration {
  int64_t seed = 0;
  Range draws{0, 100};  ///< Which of that seed's scenarios.
  std::vector<std::string> faults;
  std::vector<std::string> settings;  ///< KEY=VALUE.

  /// The words of a command that runs one draw again.
  std::function<std::vector<std::string>(int64_t index)> rerun;
};

/// Runs each drawn scenario against the reference. The report, which starts out empty, gets a summary, and
/// then the first to fail with each symptom, shrunk, as a case. Without faults, any failure is a finding.
void explore(const Exploration& exploration, const CaseOptions& options, Report& report);

}  // namespace cplab
