#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "step/scenario.hpp"

namespace cplab {

/// Returns random scenario number `index` of `seed`, which is the same on every machine. The draws favour the
/// shapes that expose CP bugs. Each of `settings`, KEY=VALUE, fixes a key at that value. Throws an InputError
/// if no valid scenario has those values.
Scenario draw_scenario(int64_t seed, int64_t index, const std::vector<std::string>& settings = {});

}  // namespace cplab
