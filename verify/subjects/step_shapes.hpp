#pragma once

#include "verify/subjects/shapes.hpp"

namespace cplab::subjects {

/// Plans the trials of a training step: for each CP size a plain batch and then one awkward thing at a time,
/// and after those the generated batches. All are short, because a bug at a shard's edge fades with length.
std::vector<PlannedTrial> plan_steps(const Offer& offer, const ShapeChoice& choice);

}  // namespace cplab::subjects
