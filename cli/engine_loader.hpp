#pragma once

#include <string>
#include <vector>

#include "repro/scenario_run.hpp"

/// The engine is a shared library with all the code that needs LibTorch. `cplab` loads it only when a command
/// needs it. Each function here throws MissingEngine if it is absent, or does not fit the installed PyTorch.
namespace cplab::cli {

/// Loads LibTorch and the engine, unless they are loaded already.
void load_engine();

/// Has the engine parse these arguments and run their command. Returns the exit status.
int run_command_in_engine(const std::vector<std::string>& arguments);

/// Calls the engine's `run_scenario`, and throws again whatever error that met.
ScenarioRun run_scenario_in_engine(const Json& keys, const std::vector<std::string>& faults);

}  // namespace cplab::cli
