#pragma once

#include <optional>
#include <string>
#include <vector>

#include "step/observation.hpp"
#include "step/scenario.hpp"

namespace cplab {

/// Something that is wrong with a step whatever its numbers are.
struct BrokenInvariant {
  std::string message;
  Site site;
  std::optional<int> rank;
  std::optional<int64_t> token;
  std::string tensor;  ///< Empty unless the problem is with one tensor.
};

/// Checks these invariants in order, and returns the first that does not hold:
/// 1. The topology in effect is the one that was requested. A run can break this with right numbers.
/// 2. The step consumed its whole global batch.
/// 3. Every pipeline stage held each of the step's `tokens` exactly once.
/// 4. Each tensor has a row for each of its tokens.
std::optional<BrokenInvariant> broken_invariant(const Scenario& scenario, int64_t tokens,
                                                const std::vector<Observation>& ranks);

}  // namespace cplab
