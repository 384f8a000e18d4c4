#pragma once

#include <string_view>
#include <vector>

#include "step/slots.hpp"

/// A fault puts the way that upstream did something in place of the correct one. None imitates a symptom:
/// that must come out of the real operation. On a scenario that upstream's code would not meet, it changes
/// nothing.
namespace cplab::faults {

struct Fault {
  std::string_view name;
  void (*apply)(Slots&);
};

using Faults = std::vector<Fault>;

/// Each is the table at the end of a file of this folder.
Faults in_backward_passes();
Faults in_collating();
Faults in_configuration();
Faults in_convolutions();
Faults in_gathering();
Faults in_heads();
Faults in_losses();
Faults in_masks();
Faults in_merging();
Faults in_positions();
Faults in_sharding();

/// Has `edit` change each plan, after any earlier fault has.
inline void edit_plans(Slots& slots, void (*edit)(Plan&, const Place&)) {
  slots.edit_plan = [inner = slots.edit_plan, edit](Plan& plan, const Place& place) {
    inner(plan, place);
    edit(plan, place);
  };
}

}  // namespace cplab::faults
