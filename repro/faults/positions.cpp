// Faults in the positions that RoPE is given.
#include "repro/faults/fault.hpp"

namespace cplab::faults {

/// The table of angles is not sharded, so every rank reads it from its first row.
void local_positions(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& /*place*/) {
    for (const Chunk& chunk : plan.chunks) {
      const int64_t start = plan.layout.packing().cu_seqlens_padded[chunk.document] / plan.layout.cp();
      for (int64_t slot = chunk.offset; slot < chunk.offset + chunk.slots; ++slot)
        plan.positions[slot] = slot - start;
    }
  });
}

/// The table has a row for each token of the pack, and under CP is read without the document's offset in it.
void read_positions_without_offset(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& place) {
    if (!plan.packed || place.cp.size() == 1) return;
    const std::vector<int64_t> table = plan.layout.coarsened(1).positions(0);
    for (int64_t& position : plan.positions) position = table.at(position);
  });
}

}  // namespace cplab::faults
