#pragma once

#include "kernels/attention/blockwise.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Attention with every rank's keys and values gathered at once, while the rank works on its own. They
/// are gathered again for the backward pass rather than kept. It does the blocks of the ring's `steps`,
/// and returns what the ring does.
at::Tensor all_gather_attention(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                                const BlockKernels& kernels);

}  // namespace cplab
