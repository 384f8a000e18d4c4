#pragma once

#include "kernels/autograd.hpp"
#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

/// These pass the state of a linear recurrence from chunk to chunk. Each rank first runs its chunks from a
/// zero state. One small all-gather, whose size does not depend on the sequence length, then gives every rank
/// the true starting states, so no rank waits for its neighbour's scan:
///
///   entering[0] = 0        entering[c + 1] = exp(log_decay[c]) * entering[c] + left_state[c]
namespace cplab {

/// Gathers `local`, which is [this rank's chunks, ...], into [documents, chunks per document, ...] with the
/// chunks in token order.
at::Tensor gather_chunks(const at::Tensor& local, const Layout& layout, const Group& group);

/// Returns the float32 state that enters each of `rank`'s chunks, as [its chunks, ...]. `left_states` holds
/// the state that each chunk leaves when started from zero. `log_decays` holds the log of the factor by which
/// a state decays across the chunk, and broadcasts to the states. Both are laid out as `gather_chunks`
/// returns them, except that `log_decays` may have a single entry for all of a document's chunks. This and
/// the gather are differentiable.
at::Tensor entering_states(const at::Tensor& left_states, const at::Tensor& log_decays, const Layout& layout,
                           int rank);

}  // namespace cplab
