#pragma once

#include "kernels/attention/blockwise.hpp"
#include "kernels/attention/plan.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Attention over a sharded pack by any strategy: this rank's [slots, heads, dim], zero at padding.
/// Differentiable.
at::Tensor attention(const Qkv& inputs, const AttentionPlan& plan, const Layout& layout, const Group& cp,
                     BlockKernels kernels = {});

}  // namespace cplab
