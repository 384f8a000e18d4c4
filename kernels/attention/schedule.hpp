#pragma once

#include <vector>

#include "kernels/attention/mask.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// A rectangle of the attention matrix: some of one rank's queries against some of another rank's keys. All
/// of them are real tokens of one document, and each query sees at least one key. `band` applies to indices
/// within the block, and is unbounded on a side where it hides nothing.
struct Block {
  Range queries;
  Range keys;
  Band band;

  bool operator==(const Block&) const = default;
};

/// Returns blocks that cover exactly the query-key pairs that `mask` allows between the two ranks' tokens.
/// They are as few and as large as the layout permits.
std::vector<Block> blocks_between(const Layout& layout, const Mask& mask, int query_rank, int key_rank);

/// Shrinks a block to the queries that see at least one key, and the keys that at least one query sees. This
/// saves work, and it keeps rows with no key, whose LSE the kernels disagree on, away from the kernels. If no
/// pair is visible, the result has no queries.
Block tightened(Block block);

/// Returns how many query-key pairs `mask` allows in a document of `tokens` tokens.
double visible_pairs(const Mask& mask, int64_t tokens);

/// One step of a rank's ring. In it, the rank holds the keys and values of the rank that is `hop` places
/// before it.
struct RingStep {
  int hop;
  std::vector<Block> blocks;  ///< This rank's queries against the keys of rank (rank - hop) mod CP.
};

/// Returns the steps of `rank`, starting with its own keys. Hops that a sliding window cannot reach are left
/// out, and every rank leaves out the same ones.
std::vector<RingStep> ring_schedule(const Layout& layout, const Mask& mask, int rank);

}  // namespace cplab
