#pragma once

#include "repro/case.hpp"
#include "step/trial.hpp"
#include "support/progress.hpp"

namespace cplab {

/// Returns the smallest case that a greedy search finds whose broken run has the same symptom as `broken`,
/// and whose fixed run passes. `broken` is the failed run of `item`. No single move of moves.hpp makes the
/// result smaller still.
///
/// The result expects the outcome, message and place that it now shows. The exception is an `item` whose two
/// runs are the same: its failure is a bug in cplab, so it keeps its expectation.
Case shrink(const Case& item, const Trial& broken, const SpawnOptions& options,
            const StageListener& stage = nullptr);

/// Runs the case broken and shrinks it. If that run passes, or fails in another way than the case expects,
/// the case is returned unchanged, so that its report shows what happened.
Case smallest_case(const Case& item, const SpawnOptions& options, Progress& progress);

}  // namespace cplab
