#include "kernels/layout/shard.hpp"

#include "bench/operators/operator.hpp"

namespace cplab::bench {
namespace {

RankKernel shard_kernel(const Seat& seat) {
  if (seat.row.kernel == Kernel::tuned) {
    return {.run = [layout = seat.layout, rank = seat.rank](const Tensors& whole, const Group& /*cp*/) {
      return shard(whole[0], 0, layout, rank);
    }};
  }
  return {.run = [runs = seat.layout.runs(seat.rank)](const Tensors& whole, const Group& /*cp*/) {
    Tensors slices;
    for (const Run& run : runs)
      slices.push_back(whole[0].slice(0, run.whole, run.whole + run.count * run.stride, run.stride));
    return at::cat(slices);
  }};
}

}  // namespace

Operator shard_operator(const Row& row, int64_t tokens, Random& random) {
  return {.operands = {{"x", random.normal({tokens, row.shape.channels}), 0, 1}},
          .takes_whole_inputs = true,
          .reference = [](const Tensors& operands) { return operands[0]; },
          .kernel = shard_kernel};
}

}  // namespace cplab::bench
