#pragma once

#include <string>
#include <vector>

#include "step/slots.hpp"

namespace cplab {

/// The names that a case's `faults` may hold.
Names fault_names();

/// The correct slots, with each named fault applied in turn.
Slots slots_with(const std::vector<std::string>& faults);

/// Each puts the way that upstream did something in place of the correct one. None imitates a symptom: that
/// must come out of the real operation.
namespace faults {

void view_shard_without_padding(Slots& slots);
void erase_document_boundaries(Slots& slots);
void gather_logits_in_rank_order(Slots& slots);
void split_every_field(Slots& slots);
void read_other_calculator(Slots& slots);
void drop_cp_setting(Slots& slots);
void refuse_ep_with_cp(Slots& slots);
void unsliced_padded_lse(Slots& slots);

}  // namespace faults
}  // namespace cplab
