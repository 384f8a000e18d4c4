#pragma once

#include <functional>
#include <vector>

#include "kernels/attention/flash.hpp"
#include "kernels/attention/schedule.hpp"

namespace cplab {

/// The three operations that every attention strategy is built from.
struct BlockKernels {
  std::function<Partial(const Qkv&, const Bundle&)> forward = flash_forward;
  std::function<Qkv(const Qkv&, const Bundle&, const Partial&, const at::Tensor&)> backward = flash_backward;
  std::function<void(const Partial&, const Partial&)> merge = merge_block;
  AttentionKernel library = AttentionKernel::automatic;  ///< `attention` sets it from the plan.
};

/// Attends over `blocks` and folds them into `running`, which starts out undefined.
void attend_blocks(Partial& running, const Qkv& inputs, const std::vector<Block>& blocks,
                   const BlockKernels& kernels);

/// The finished result, in the queries' dtype. Tokens that were in no block get zeros.
Partial finish(Partial running, const at::Tensor& queries);

/// Adds the gradients of `blocks` to `grads`, whose tensors are float32.
void add_block_gradients(const Qkv& grads, const Qkv& inputs, const std::vector<Block>& blocks,
                         const Partial& result, const at::Tensor& grad_out, const BlockKernels& kernels);

}  // namespace cplab
