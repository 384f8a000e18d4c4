#pragma once

#include "repro/case.hpp"
#include "step/trial.hpp"

namespace cplab {

/// The smallest case that a greedy search finds whose broken run has the same symptom as `broken`, the failed
/// run of `item`, and whose fixed run passes. No one move of moves.hpp makes it smaller still. It expects
/// what it now shows, unless `item` has no fault to tell its runs apart: that is a bug of cplab's, and should
/// pass.
Case shrink(const Case& item, const Trial& broken, const LaunchOptions& options,
            const StageListener& stage = nullptr);

}  // namespace cplab
