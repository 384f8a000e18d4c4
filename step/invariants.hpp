#pragma once

#include <optional>
#include <string>
#include <vector>

#include "step/observation.hpp"
#include "step/scenario.hpp"

namespace cplab {

/// Describes the first of these that does not hold: the topology in effect is the one requested, the step
/// consumed its global batch, and every pipeline stage held each of the step's `tokens` exactly once.
/// A run can break the first and still compute the right numbers.
std::optional<std::string> broken_invariant(const Scenario& scenario, int64_t tokens,
                                            const std::vector<Observation>& ranks);

}  // namespace cplab
