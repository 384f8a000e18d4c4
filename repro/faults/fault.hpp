#pragma once

#include "step/hooks.hpp"

/// A fault replaces one correct part of a step with what an upstream project did there. It must not imitate a
/// symptom: the error or the wrong number has to come out of the real operation. It must also change nothing
/// in a scenario that would not reach upstream's code.
namespace cplab::faults {

#define CPLAB_FAULT(name, function) void function(Hooks& hooks);
#include "repro/faults/table.inc"
#undef CPLAB_FAULT

/// Makes `edit` change each plan, after the edits of any faults that were applied earlier.
inline void edit_plans(Hooks& hooks, void (*edit)(Plan&, const Place&)) {
  hooks.edit_plan = [inner = hooks.edit_plan, edit](Plan& plan, const Place& place) {
    inner(plan, place);
    edit(plan, place);
  };
}

}  // namespace cplab::faults
