#include "kernels/layout/shard.hpp"

#include "bench/operators/operator.hpp"

namespace cplab::bench {
namespace {

RankKernel shard_kernel(const Row& row, const Layout& layout, int rank) {
  if (row.kernel == Kernel::tuned) {
    return {
        .run = [=](const Tensors& whole, const Group& /*cp*/) { return shard(whole[0], 0, layout, rank); }};
  }
  return {.run = [indices = index_tensor(layout.indices(rank))](const Tensors& whole, const Group& /*cp*/) {
    return whole[0].index_select(0, indices);
  }};
}

}  // namespace

Operator shard_operator(const Row& row, Random& random) {
  return {.operands = {{"x", random.normal({row.tokens(), row.shape.channels}), 0, 1}},
          .takes_whole_inputs = true,
          .reference = [](const Tensors& operands) { return operands[0]; },
          .kernel = shard_kernel};
}

}  // namespace cplab::bench
