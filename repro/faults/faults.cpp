#include "repro/faults/faults.hpp"

#include <algorithm>

#include "repro/faults/fault.hpp"

namespace cplab {
namespace {

faults::Faults all_faults() {
  using namespace faults;
  Faults all;
  for (const auto table : {in_backward_passes, in_collating, in_configuration, in_convolutions, in_gathering,
                           in_heads, in_losses, in_masks, in_merging, in_positions, in_sharding})
    std::ranges::copy(table(), std::back_inserter(all));
  std::ranges::sort(all, {}, &Fault::name);
  return all;
}

}  // namespace

Names fault_names() {
  Names names;
  for (const faults::Fault& fault : all_faults()) names.push_back(fault.name);
  return names;
}

Slots slots_with(const std::vector<std::string>& faults) {
  Slots slots;
  for (const std::string& name : faults)
    all_faults().at(parse_choice("faults", name, fault_names())).apply(slots);
  return slots;
}

}  // namespace cplab
