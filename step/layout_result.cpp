#include "step/layout_result.hpp"

namespace cplab {

Json describe_layout(const Layout& layout, const Topology& topology) {
  const Packing& packing = layout.packing();
  Json result{{"type", "layout"},
              {"layout", name_of(layout.kind())},
              {"cp", layout.cp()},
              {"multiple", layout.chunks_per_document()},
              {"tokens", packing.tokens()},
              {"padding", packing.slots() - packing.tokens()},
              {"cu_seqlens", packing.cu_seqlens},
              {"cu_seqlens_padded", packing.cu_seqlens_padded}};

  Json ranks;
  Json loads;
  for (int rank = 0; rank < layout.cp(); ++rank) {
    int64_t tokens = 0;
    int64_t pairs = 0;  // The token at position p attends to p + 1 keys.
    for (const Chunk& chunk : layout.chunks(rank)) {
      tokens += chunk.tokens;
      pairs += chunk.tokens * (chunk.position + 1) + chunk.stride * chunk.tokens * (chunk.tokens - 1) / 2;
    }
    ranks.push_back(layout.indices(rank));
    loads.push_back(
        {{"tokens", tokens}, {"padding", layout.local_slots() - tokens}, {"causal_pairs", pairs}});
  }
  result["loads"] = std::move(loads);
  result["ranks"] = std::move(ranks);

  const RankGrid grid = topology.grid();
  result["world_size"] = topology.world_size;
  result["rank_order"] = name_of(topology.order);
  result["groups"]["tp"] = grid.groups({Axis::tp});
  result["groups"]["cp"] = grid.groups({Axis::cp});
  result["groups"]["dp"] = grid.groups({Axis::dp});
  result["groups"]["pp"] = grid.groups({Axis::pp});
  result["groups"]["dp-cp"] = grid.groups({Axis::dp, Axis::cp});
  return result;
}

}  // namespace cplab
