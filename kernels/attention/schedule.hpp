#pragma once

#include <vector>

#include "kernels/attention/mask.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// Some of one rank's queries against some of another's keys, all real tokens of one document. Each
/// query sees at least one key. `band` is over indices within the block, and is unbounded on a side that
/// hides nothing.
struct Block {
  Range queries;
  Range keys;
  Band band;

  bool operator==(const Block&) const = default;
};

/// The blocks that cover exactly the pairs that `mask` shows between the two ranks' tokens, as few and
/// as large as the layout allows.
std::vector<Block> blocks_between(const Layout& layout, const Mask& mask, int query_rank, int key_rank);

/// Cuts a block's keys and queries down to those in a visible pair. Its queries are empty if there is none.
Block tightened(Block block);

/// The query-key pairs that `mask` shows in a document of `tokens` tokens.
double visible_pairs(const Mask& mask, int64_t tokens);

/// One step of a rank's ring. A rank's keys and values travel `hop` ranks onwards to get there.
struct RingStep {
  int hop;
  std::vector<Block> blocks;  ///< Against the keys of rank - hop.
};

/// The steps of `rank`, its own keys first. Hops that a window cannot reach are left out, the same
/// ones on every rank.
std::vector<RingStep> ring_schedule(const Layout& layout, const Mask& mask, int rank);

}  // namespace cplab
