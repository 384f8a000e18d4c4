#pragma once

#include "bench/row.hpp"
#include "kernels/attention/attention.hpp"

/// What attention shares with the operators that are a part of it (`merge`) or contain it (`model`).
namespace cplab::bench {

/// Returns the kernels that attention calls for each block. A stock row merges blocks with plain LibTorch
/// calls.
BlockKernels block_kernels(const Row& row);

/// Appends the keys that every row with attention in it has: the mask, the kernel and the layout.
Json with_attention_keys(Json json, const Shape& shape);

/// Returns the number of query-key pairs that `mask` lets a chunk's queries see, in a document of `length`
/// tokens.
double pairs_seen_by(const Chunk& chunk, const Mask& mask, int64_t length);

}  // namespace cplab::bench
