#pragma once

#include <string>
#include <vector>

#include "support/names.hpp"

namespace cplab {

struct Slots;

/// The names that a case's `faults` may hold, in alphabetical order.
Names fault_names();

/// The correct slots, with each named fault applied in turn.
Slots slots_with(const std::vector<std::string>& faults);

}  // namespace cplab
