#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "step/scenario.hpp"

namespace cplab {

/// The `index`-th awkward scenario of `seed`, the same on every machine. Each of `settings`, KEY=VALUE, holds
/// a key still. Throws an InputError if no valid scenario has them.
Scenario draw_scenario(int64_t seed, int64_t index, const std::vector<std::string>& settings = {});

}  // namespace cplab
