// Faults in the positions that RoPE is given.
#include "repro/faults/fault.hpp"

namespace cplab::faults {

/// RoPE's table of angles is not sharded, and every rank reads it from row 0. A token gets its index within
/// the rank's share of the document, in place of its position in the document.
void local_positions(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& /*place*/) {
    for (const Chunk& chunk : plan.chunks) {
      const int64_t start = plan.layout.packing().cu_seqlens_padded[chunk.document] / plan.layout.cp();
      for (int64_t slot = chunk.offset; slot < chunk.offset + chunk.slots; ++slot)
        plan.positions[slot] = slot - start;
    }
  });
}

/// RoPE's table has a row for each token of the pack, and under CP it is read without the document's offset
/// in the pack. A document that is longer than the first one then reads rows that belong to other positions.
void read_positions_without_offset(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& place) {
    if (!plan.packed || place.cp.size() == 1) return;
    const std::vector<int64_t> table = plan.layout.coarsened(1).positions(0);
    for (int64_t& position : plan.positions) position = table.at(position);
  });
}

}  // namespace cplab::faults
