#pragma once

#include "kernels/autograd.hpp"
#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

/// Passing the state of a linear recurrence from chunk to chunk. Each rank first runs its chunks from a
/// zero state; what the true starting states are then follows from one small all-gather, whatever the
/// length, and no rank waits for its neighbour's scan.
namespace cplab {

/// local: [this rank's chunks, ...] to [documents, chunks per document, ...] in their natural order.
at::Tensor gather_chunks(const at::Tensor& local, const Layout& layout, const Group& group);

/// The state that enters each of `rank`'s chunks, in float64: [its chunks, ...]. Both arguments are as
/// `gather_chunks` returns them: what each chunk leaves from a zero state, and the log of the factor by
/// which a state decays across it, which broadcasts to the states. Differentiable, as is the gather.
at::Tensor entering_states(const at::Tensor& left_states, const at::Tensor& log_decays, const Layout& layout,
                           int rank);

}  // namespace cplab
