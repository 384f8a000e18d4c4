#pragma once

#include "kernels/attention/blockwise.hpp"
#include "kernels/attention/plan.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Computes attention over a sharded pack by the plan's strategy. It returns this rank's [slots, heads, dim],
/// with zeros at the padding, and is differentiable.
at::Tensor attention(const Qkv& inputs, const AttentionPlan& plan, const Layout& layout, const Group& cp,
                     BlockKernels kernels = {});

}  // namespace cplab
