#include "kernels/attention/blockwise.hpp"

#include <ATen/ATen.h>

namespace cplab {

void attend_blocks(Partial& running, const Qkv& inputs, const std::vector<Block>& blocks,
                   const BlockKernels& kernels) {
  for (const Block& block : blocks) {
    const Partial partial = kernels.forward(inputs.rows(block.queries, block.keys), block.band);
    if (!running.out.defined() && block.queries.count == inputs.q.size(0)) {
      running = {partial.out.to(at::kFloat), partial.lse};
      continue;
    }
    if (!running.out.defined()) running = Partial::empty(inputs.q);
    kernels.merge(running.rows(block.queries), partial);
  }
}

Partial finish(Partial running, const at::Tensor& queries) {
  if (!running.out.defined()) running = Partial::empty(queries);
  return {running.out.to(queries.scalar_type()), running.lse};
}

void add_block_gradients(const Qkv& grads, const Qkv& inputs, const std::vector<Block>& blocks,
                         const Partial& result, const at::Tensor& grad_out, const BlockKernels& kernels) {
  for (const auto& [queries, keys, band] : blocks) {
    grads.rows(queries, keys)
        .add(kernels.backward(inputs.rows(queries, keys), band, result.rows(queries),
                              grad_out.narrow(0, queries.begin, queries.count)));
  }
}

}  // namespace cplab
