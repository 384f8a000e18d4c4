#include "kernels/layout/carry.hpp"

#include <ATen/ATen.h>

#include "kernels/collectives.hpp"

namespace cplab {

at::Tensor gather_chunks(const at::Tensor& local, const Layout& layout, const Group& group) {
  // [documents, ranks, chunks per rank, ...]
  const at::Tensor by_rank =
      gather_parts(local.unflatten(0, {-1, layout.chunks_per_rank()}), group).transpose(0, 1);
  if (layout.chunks_per_rank() == 1) return by_rank.squeeze(2);
  return at::cat({by_rank.select(2, 0), by_rank.select(2, 1).flip(1)}, 1);
}

at::Tensor entering_states(const at::Tensor& left_states, const at::Tensor& log_decays, const Layout& layout,
                           int rank) {
  const at::Tensor steps = log_decays.to(at::kDouble);
  const at::Tensor through = steps.cumsum(1);
  Tensors states;
  for (const Chunk& chunk : layout.chunks(rank, 0)) {
    const at::Tensor before = through.narrow(1, chunk.index, 1) - steps.narrow(1, chunk.index, 1);
    const at::Tensor decay = (before - through.narrow(1, 0, chunk.index)).exp();
    states.push_back((decay * left_states.narrow(1, 0, chunk.index)).sum(1));
  }
  return at::stack(states, 1).flatten(0, 1);
}

}  // namespace cplab
