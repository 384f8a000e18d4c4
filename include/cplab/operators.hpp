#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "layout.hpp"

/// Context-parallel operators, on ranks that are threads of this process. Link cplab::kernels.
///
/// Each operator takes a rank's shard of a padded pack, on the CPU, and returns that rank's shard of the
/// result, with zeros at the padding. All of them keep documents apart, take float32, bfloat16 or float16,
/// and are differentiable. A rank gets only its own term of a filter's gradient, so sum that over the ranks.
/// Every rank must make the same calls in the same order, including the backward passes. A wrong shape throws
/// c10::Error.
namespace cplab {

/// One rank's connection to the others.
class Group;

/// Calls `body` once for each of `cp` ranks, all at once, and returns when they have ended. Throws
/// std::runtime_error with a rank's message if one has thrown, or if they have deadlocked.
void run_ranks(int cp, const std::function<void(int rank, const Group& group)>& body);

/// Computes attention by passing keys and values round a ring. q is [slots, heads, dim]. k and v are
/// [slots, KV heads, dim], where the number of KV heads divides the number of heads.
at::Tensor ring_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Layout& layout,
                          const Group& group, bool causal = true);

/// Computes a depthwise causal convolution. x is [channels, slots]. `taps` is [channels, taps], and its last
/// tap multiplies the current token. Ranks exchange only the tokens just before each chunk. The striped
/// layout is not supported.
at::Tensor halo_convolution(const at::Tensor& x, const at::Tensor& taps, const Layout& layout,
                            const Group& group);

/// Computes a depthwise causal convolution whose filter is as long as the document. At lag t the filter is
/// the sum over modes of residue * exp(-rate * t). x is [channels, slots], and `rate` and `residue` are
/// [channels, modes] with up to 16 modes. Ranks exchange one state for each chunk. The striped layout is not
/// supported.
at::Tensor modal_convolution(const at::Tensor& x, const at::Tensor& rate, const at::Tensor& residue,
                             const Layout& layout, const Group& group);

}  // namespace cplab
