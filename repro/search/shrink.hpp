#pragma once

#include "repro/case.hpp"
#include "step/trial.hpp"
#include "support/progress.hpp"

namespace cplab {

/// The smallest case that a greedy search finds whose broken run has the same symptom as `broken`, the failed
/// run of `item`, and whose fixed run passes. No one move of moves.hpp makes it smaller still. It expects
/// what it now shows, unless `item` has no fault to tell its runs apart: that is a bug of cplab's, and should
/// pass.
Case shrink(const Case& item, const Trial& broken, const SpawnOptions& options,
            const StageListener& stage = nullptr);

/// Runs the case broken and shrinks it. If that run passes, or fails in another way than the case expects,
/// the case is returned unchanged, so that its report shows what happened.
Case smallest_case(const Case& item, const SpawnOptions& options, Progress& progress);

}  // namespace cplab
