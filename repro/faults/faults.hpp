#pragma once

#include <string>
#include <vector>

#include "support/names.hpp"

namespace cplab {

struct Hooks;

/// The names that a case's `faults` may hold, in alphabetical order.
Names fault_names();

/// Returns the correct hooks with each named fault applied in turn. Only the engine has this function.
Hooks hooks_with(const std::vector<std::string>& faults);

}  // namespace cplab
