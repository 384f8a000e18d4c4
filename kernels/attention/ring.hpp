#pragma once

#include "kernels/attention/blockwise.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Ring attention: queries stay, while keys and values go from rank to rank, each transfer overlapping
/// the step before it. In the backward pass their gradients follow them and end up at home.
/// Returns [slots, heads, dim], zero at padding. Differentiable.
at::Tensor ring_attention(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                          const BlockKernels& kernels);

}  // namespace cplab
