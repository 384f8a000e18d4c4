#pragma once

#include <functional>
#include <vector>

#include "kernels/attention/flash.hpp"
#include "kernels/attention/schedule.hpp"

namespace cplab {

struct BlockKernels;

/// Attends over a step's blocks and folds them into `running`, which starts out undefined.
void attend_step(Partial& running, const Qkv& inputs, const RingStep& step, const BlockKernels& kernels);

/// Returns the finished result in the queries' dtype. Tokens that were in no block get zeros.
Partial finish(Partial running, const at::Tensor& queries);

/// Adds the gradients of a step's blocks to `grads`, whose tensors are float32.
void add_step_gradients(const Qkv& grads, const Qkv& inputs, const RingStep& step, const Partial& result,
                        const at::Tensor& grad_out, const BlockKernels& kernels);

/// The operations that every attention strategy is built from: the forward and backward pass of one ring
/// step, and the kernels that a step applies to its blocks. Faults and the benchmark's baseline replace some
/// of them.
struct BlockKernels {
  std::function<decltype(attend_step)> step_forward = attend_step;
  std::function<decltype(add_step_gradients)> step_backward = add_step_gradients;
  std::function<decltype(flash_forward)> forward = flash_forward;
  std::function<decltype(flash_backward)> backward = flash_backward;
  std::function<decltype(merge_block)> merge = merge_block;
  AttentionKernel library = AttentionKernel::automatic;  ///< `attention` sets it from the plan.
};

}  // namespace cplab
