#pragma once

#include <functional>
#include <string>
#include <vector>

#include "step/outcome.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// How one step of a scenario ended, in terms that need no LibTorch.
struct ScenarioRun {
  Outcome outcome = Outcome::pass;
  std::string message;
  std::vector<std::string> rank_messages;  ///< One for each rank, and empty for a rank that finished.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScenarioRun, outcome, message, rank_messages)

/// Runs one step of the scenario that has these keys, with these faults, on thread ranks on the CPU, and
/// judges it. Only the engine has this function.
ScenarioRun run_scenario(const Json& keys, const std::vector<std::string>& faults);

/// How code outside the engine is given `run_scenario`. It throws MissingEngine if no engine can be loaded.
using ScenarioRunner = std::function<ScenarioRun(const Json& keys, const std::vector<std::string>& faults)>;

}  // namespace cplab
