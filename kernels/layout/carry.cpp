#include "kernels/layout/carry.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "kernels/collectives.hpp"

namespace cplab {

at::Tensor gather_chunks(const at::Tensor& local, const Layout& layout, const Group& group) {
  // [ranks, documents, chunks per rank, ...]
  const at::Tensor by_rank = gather_parts(local.unflatten(0, {-1, layout.chunks_per_rank()}), group);
  if (layout.chunks_per_rank() == 1) return by_rank.transpose(0, 1).squeeze(2);
  std::vector<int64_t> rows;
  for (int64_t document = 0; document < by_rank.size(1); ++document) {
    for (int64_t index = 0; index < layout.chunks_per_document(); ++index)
      rows.push_back((layout.chunk(document, index).rank * by_rank.size(1) + document) * 2 +
                     index / layout.cp());
  }
  return by_rank.flatten(0, 2).index_select(0, index_tensor(rows, local)).unflatten(0, {by_rank.size(1), -1});
}

at::Tensor entering_states(const at::Tensor& left_states, const at::Tensor& log_decays, const Layout& layout,
                           int rank) {
  constexpr double kNegligible = -60;  // Smaller factors would lead to float32 denormals, which are slow.
  const bool are_alike = log_decays.size(1) == 1;
  // Entry j of `table` is the log of the decay over chunks 0 to j, in float64 because differences of it are
  // taken. If the chunks are alike, it is instead the decay itself over all the chunks after j, whose last
  // entries serve any chunk.
  const int64_t chunks = layout.chunks_per_document();
  const auto decay_of = [&](const at::Tensor& log) {
    return log.to(at::kFloat).clamp_min(kNegligible).exp_();
  };
  std::vector<int64_t> shape(log_decays.dim() - 1, 1);
  shape.front() = chunks;
  const at::Tensor table = are_alike
                               ? decay_of(at::arange(chunks - 1, -1, -1, left_states.options()).view(shape) *
                                          log_decays.to(at::kFloat))
                               : log_decays.cumsum(1, at::kDouble);
  Tensors states;
  for (const Chunk& chunk : layout.chunks(rank, 0)) {
    const int64_t count = chunk.index;
    const at::Tensor decays =
        are_alike ? table.narrow(1, chunks - count, count)
                  : decay_of(table.narrow(1, std::max<int64_t>(count - 1, 0), 1) - table.narrow(1, 0, count));
    states.push_back((decays * left_states.narrow(1, 0, count)).sum(1));
  }
  return at::stack(states, 1).flatten(0, 1);
}

}  // namespace cplab
