#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "layout.hpp"

/// Context-parallel operators, on ranks that are threads of this process. Link cplab::kernels.
///
/// Each takes a rank's shard of a padded pack, on the CPU, and returns that rank's shard of the result, with
/// zeros at the padding. All keep documents apart, take float32, bfloat16 or float16, and are differentiable;
/// a rank gets its own share of a filter's gradient, to be summed over the ranks. Every rank makes the same
/// calls, backward passes included, in the same order. A wrong shape throws c10::Error.
namespace cplab {

/// One rank's connection to the others.
class Group;

/// Calls `body` once for each of `cp` ranks, all at once, and returns when they have ended. Throws
/// std::runtime_error with a rank's message if one has thrown, or if they have deadlocked.
void run_ranks(int cp, const std::function<void(int rank, const Group& group)>& body);

/// q: [slots, heads, dim]; k and v: [slots, KV heads, dim], where the KV heads divide the heads.
at::Tensor ring_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Layout& layout,
                          const Group& group, bool causal = true);

/// A depthwise causal convolution. x: [channels, slots]; taps: [channels, taps], the last of which meets the
/// current token. Ranks exchange only the tokens just before each chunk. Not for the striped layout.
at::Tensor halo_convolution(const at::Tensor& x, const at::Tensor& taps, const Layout& layout,
                            const Group& group);

/// The same with a filter as long as the document: lag t weighs the sum of residue * exp(-rate * t). Both are
/// [channels, modes], with up to 16 modes. Ranks exchange one state for each chunk.
at::Tensor modal_convolution(const at::Tensor& x, const at::Tensor& rate, const at::Tensor& residue,
                             const Layout& layout, const Group& group);

}  // namespace cplab
