#pragma once

/// The two functions that `cplab` looks up in its engine. Only C types cross between the two, and no
/// exception, because each has its own copy of the code that they share.
extern "C" {

/// Runs a command, given the program's arguments without its name. Returns the exit status.
int cplab_engine_command(int count, const char* const* arguments);

/// Calls `run_scenario` with the "keys" and "faults" of a JSON request. Returns, as JSON, either a
/// ScenarioRun or an error's "problem" and, for bad input, its "remedy". The text is valid until the next
/// call.
const char* cplab_engine_scenario(const char* request);
}
