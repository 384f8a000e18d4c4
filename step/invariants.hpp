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
  std::string tensor;
};

/// The first of these that does not hold: the topology in effect is the one requested, the step consumed its
/// global batch, every pipeline stage held each of the step's `tokens` exactly once, and each tensor has a
/// row for each of its tokens. A run can break the first and still compute the right numbers.
std::optional<BrokenInvariant> broken_invariant(const Scenario& scenario, int64_t tokens,
                                                const std::vector<Observation>& ranks);

}  // namespace cplab
