#pragma once

#include <string>

#include "verify/subjects/subject.hpp"

namespace cplab::subjects {

/// Runs a training step on the subject's ranks, and has its reference process judge their losses and
/// gradients against CP 1. With `explains`, that process also looks for the cause of a wrong result.
TrialOutcome run_step(const TrialCall& call, bool explains);

/// Returns a Python script that runs this trial without cplab, or nothing if the subject cannot write one.
std::string script_of(const TrialCall& call);

}  // namespace cplab::subjects
