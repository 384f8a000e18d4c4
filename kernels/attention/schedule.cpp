#include "kernels/attention/schedule.hpp"

#include <algorithm>

namespace cplab {
namespace {

/// The block of two chunks of one document, before tightening.
Block block_of(const Chunk& queries, const Chunk& keys, const Band& band) {
  // Query i and key j are shift + (i - j) * stride positions apart.
  const int64_t shift = queries.position - keys.position;
  return {
      {queries.offset, queries.tokens},
      {keys.offset, keys.tokens},
      {-floor_div(shift - band.nearest, queries.stride), floor_div(band.farthest - shift, queries.stride)}};
}

/// Extends `last` by `next` if both are unmasked and together they are a rectangle.
bool absorb(Block& last, const Block& next) {
  if (last.band != Band{} || next.band != Band{}) return false;
  if (last.queries == next.queries && last.keys.end() == next.keys.begin) {
    last.keys.count += next.keys.count;
    return true;
  }
  if (last.keys == next.keys && last.queries.end() == next.queries.begin) {
    last.queries.count += next.queries.count;
    return true;
  }
  return false;
}

void append(std::vector<Block>& blocks, const Block& block) {
  if (block.queries.count == 0) return;
  blocks.push_back(block);
  while (blocks.size() > 1 && absorb(blocks[blocks.size() - 2], blocks.back())) blocks.pop_back();
}

/// How many chunks back a query can see, in the document with the smallest chunks.
int64_t chunks_in_reach(const Layout& layout, const Mask& mask) {
  if (mask.kind != MaskKind::window) return Band::kUnbounded;
  int64_t reach = 0;
  for (int64_t document = 0; document < layout.packing().documents(); ++document) {
    const Chunk first = layout.chunk(document, 0);
    const int64_t spacing = layout.chunk(document, 1).position;
    if (first.slots > 0) reach = std::max(reach, ceil_div(mask.band().farthest, spacing));
  }
  return reach;
}

}  // namespace

Block tightened(Block block) {
  auto& [queries, keys, band] = block;
  // With Q queries and K keys, query i in [0, Q) sees key j in [0, K) when nearest <= i - j <= farthest. So
  //   query i sees some key when       nearest <= i < K + farthest, and
  //   key j is seen by some query when -farthest <= j < Q - nearest.
  // Each of those ranges is intersected with the block.
  const int64_t first_query = std::max<int64_t>(0, band.nearest);
  const int64_t first_key = std::max<int64_t>(0, -band.farthest);
  const int64_t query_count = std::min(queries.count, keys.count + band.farthest) - first_query;
  const int64_t key_count = std::min(keys.count, queries.count - band.nearest) - first_key;
  if (query_count <= 0 || key_count <= 0 || band.nearest > band.farthest) return {};

  // Indices now count from the first query and key that are left, which shifts i - j and so the band.
  const int64_t nearest = band.nearest - first_query + first_key;
  const int64_t farthest = band.farthest - first_query + first_key;
  // In the new block, i - j runs from 1 - key_count to query_count - 1. A bound at or beyond that hides
  // nothing, and becomes unbounded. A block with no mask is then recognised as such, so it can be joined to
  // its neighbours and run on a kernel that takes no mask.
  return {{queries.begin + first_query, query_count},
          {keys.begin + first_key, key_count},
          {nearest <= 1 - key_count ? -Band::kUnbounded : nearest,
           farthest >= query_count - 1 ? Band::kUnbounded : farthest}};
}

std::vector<Block> blocks_between(const Layout& layout, const Mask& mask, int query_rank, int key_rank) {
  std::vector<Block> blocks;
  for (int64_t document = 0; document < layout.packing().documents(); ++document) {
    std::vector<Chunk> queries = layout.chunks(query_rank, document);
    if (query_rank == key_rank && mask.kind != MaskKind::window) {
      // A rank's positions increase, so among its own tokens causal order is storage order.
      Range own{queries.front().offset, 0};
      for (const Chunk& chunk : queries) own.count += chunk.tokens;
      append(blocks, tightened({own, own, mask.band()}));
      continue;
    }
    for (const Chunk& query_chunk : queries) {
      for (const Chunk& key_chunk : layout.chunks(key_rank, document)) {
        append(blocks, tightened(block_of(query_chunk, key_chunk, mask.band())));
      }
    }
  }
  return blocks;
}

double visible_pairs(const Mask& mask, int64_t tokens) {
  const auto length = static_cast<double>(tokens);
  if (mask.kind == MaskKind::full) return length * length;
  const auto reach = static_cast<double>(std::min(mask.band().farthest + 1, tokens));
  return reach * length - reach * (reach - 1) / 2;
}

std::vector<RingStep> ring_schedule(const Layout& layout, const Mask& mask, int rank) {
  const int64_t reach = layout.cp() > 1 ? chunks_in_reach(layout, mask) : 0;
  std::vector<RingStep> steps;
  for (int hop = 0; hop < layout.cp(); ++hop) {
    // Zigzag's late chunks run through the ranks backwards, so they look the other way round the ring.
    const int distance = layout.kind() == LayoutKind::zigzag ? std::min(hop, layout.cp() - hop) : hop;
    if (distance > reach) continue;
    steps.push_back({hop, blocks_between(layout, mask, rank, (rank - hop + layout.cp()) % layout.cp())});
  }
  return steps;
}

}  // namespace cplab
