#pragma once

#include "step/hooks.hpp"

/// A fault puts the way that upstream did something in place of the correct one. None imitates a symptom:
/// that must come out of the real operation. On a scenario that upstream's code would not meet, it changes
/// nothing.
namespace cplab::faults {

#define CPLAB_FAULT(name, function) void function(Hooks& hooks);
#include "repro/faults/table.inc"
#undef CPLAB_FAULT

/// Has `edit` change each plan, after any earlier fault has.
inline void edit_plans(Hooks& hooks, void (*edit)(Plan&, const Place&)) {
  hooks.edit_plan = [inner = hooks.edit_plan, edit](Plan& plan, const Place& place) {
    inner(plan, place);
    edit(plan, place);
  };
}

}  // namespace cplab::faults
