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

/// Each chunk is convolved where it is, after fetching the tokens just before it. taps: as `fir_taps`.
at::Tensor fir_by_halo(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const HaloPlan& plan, const Group& group);

/// Each chunk is convolved where it is, from the state that the chunks before it leave.
at::Tensor modal_by_state(const Gated& inputs, const Modes& modes, const Layout& layout, const Group& group);

/// The exchange within that: from the states that this rank's chunks leave to those that enter them.
at::Tensor entering_modal_states(const at::Tensor& left_states, const Modes& modes, const Layout& layout,
                                 const Group& group);

/// Convolves some channels of whole documents, one chunk each.
using WholeConvolution =
    std::function<at::Tensor(const Gated& inputs, Range channels, const std::vector<Chunk>&)>;

WholeConvolution whole_fir(const at::Tensor& taps);
WholeConvolution whole_modal(const Modes& modes);

/// Evo2's way: an all-to-all gives each rank the whole sequence of a block of channels, and a second
/// takes the result back. It suits any filter and layout, and moves the activations twice.
at::Tensor convolve_by_all_to_all(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group);

/// Every rank gathers the whole sequence, convolves all of it and keeps its own slots. It saves neither time
/// nor memory, and is how frameworks wrap a layer that knows nothing of CP.
at::Tensor convolve_by_all_gather(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group);

}  // namespace cplab
