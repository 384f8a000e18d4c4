#pragma once

#include <functional>
#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/hyena/halo.hpp"

/// Gated causal convolutions under CP. All take this rank's shard, return [channels, slots] in its dtype
/// with zeros at padding, keep documents apart, and are differentiable. Each rank gets its own share of
/// a filter's gradient, to be summed over the group.
namespace cplab {

/// Convolves each chunk on its own rank, after fetching the tokens just before it. `taps` is in the form that
/// `fir_taps` returns.
at::Tensor fir_by_halo(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const HaloPlan& plan, const Group& group);

/// Convolves each chunk on its own rank, starting from the recurrent state that the earlier chunks leave.
at::Tensor modal_by_state(const Gated& inputs, const Modes& modes, const Layout& layout, const Group& group);

/// The communication step of `modal_by_state`. It takes the state that each of this rank's chunks leaves when
/// started from zero, and returns the true state that enters each of them. `rate` is that of the `Modes`.
at::Tensor entering_modal_states(const at::Tensor& left_states, const at::Tensor& rate, const Layout& layout,
                                 const Group& group);

/// A function that convolves some channels of whole documents, where each document is one chunk.
using WholeConvolution =
    std::function<at::Tensor(const Gated& inputs, Range channels, const std::vector<Chunk>&)>;

WholeConvolution whole_fir(const at::Tensor& taps);
WholeConvolution whole_modal(const Modes& modes);

/// Evo2's strategy. An all-to-all gives each rank the whole sequence for a block of channels, and a second
/// one takes the result back. It works for any filter and layout, but moves the activations twice.
at::Tensor convolve_by_all_to_all(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group);

/// Every rank gathers the whole sequence, convolves all of it and keeps its own slots. It saves neither time
/// nor memory, and is how frameworks wrap a layer that knows nothing of CP.
at::Tensor convolve_by_all_gather(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group);

}  // namespace cplab
