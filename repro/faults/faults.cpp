#include "repro/faults/faults.hpp"

#include <array>

#include "repro/faults/fault.hpp"

namespace cplab {

Hooks hooks_with(const std::vector<std::string>& faults) {
  static constexpr std::array kFunctions{
#define CPLAB_FAULT(name, function) &faults::function,
#include "repro/faults/table.inc"
#undef CPLAB_FAULT
  };
  Hooks hooks;
  for (const std::string& name : faults) kFunctions.at(parse_choice("faults", name, fault_names()))(hooks);
  return hooks;
}

}  // namespace cplab
