#pragma once

#include "repro/case.hpp"
#include "verify/subjects/outcome.hpp"
#include "verify/subjects/shapes.hpp"

namespace cplab::subjects {

/// A few cases that failed in the same way, the nearest first: with the same error at any size, a crash on
/// the same placeholder mask, or the same kind of wrong result. A likeness, and not a diagnosis.
Json matching_cases(const std::vector<Case>& cases, const Offer& offer, const PlannedTrial& trial,
                    const TrialOutcome& outcome);

}  // namespace cplab::subjects
