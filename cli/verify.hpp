#pragma once

#include "cli/command.hpp"
#include "verify/subjects/verify.hpp"

namespace cplab::cli {

/// Declares the flags of `verify` on `app`, and returns what to run once they are parsed. Both the program
/// and the engine have this command, and they differ in how they run a trial of a split or an operator.
Action verify_command(CLI::App& app, Common& common, const subjects::TensorTrialRunner& run_tensor_trial);

}  // namespace cplab::cli
