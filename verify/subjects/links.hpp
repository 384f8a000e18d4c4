#pragma once

#include "repro/case.hpp"
#include "verify/subjects/outcome.hpp"
#include "verify/subjects/shapes.hpp"

namespace cplab::subjects {

/// Returns a few built-in cases that failed in a similar way, with the closest first. A case is similar if it
/// has the same error at any size, a crash on the same placeholder mask, or the same kind of wrong result.
/// This shows a resemblance, and is not a diagnosis. A step with an explanation gets the cases of its causes.
Json matching_cases(const std::vector<Case>& cases, const Offer& offer, const PlannedTrial& trial,
                    const TrialOutcome& outcome);

}  // namespace cplab::subjects
