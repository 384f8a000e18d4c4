#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"
#include "kernels/hyena/rows.hpp"

namespace cplab::gpu {
namespace {

/// What both passes take, laid out for the kernels.
struct Problem {
  Queue queue;
  Gated inputs;
  at::Tensor taps;
  at::Tensor halo;
  Table<ChunkSpan> table{};

  Problem(const Gated& gated, const at::Tensor& filter, const std::vector<Chunk>& chunks, const Halo& before)
      : queue(gated.v.device()), inputs(as_rows(gated)), taps(as_rows(filter)), halo(as_rows(before.values)) {
    TORCH_CHECK(taps.size(1) <= kMostTaps, "on a GPU a filter has at most ", kMostTaps, " taps, not ",
                taps.size(1));
    table = queue.table(spans_of(chunks, before.columns));
  }

  template <class T>
  Fir<T> arguments() const {
    return {table,
            queue.rows<const T>(inputs),
            queue.rows<const float>(taps),
            queue.rows<const float>(halo),
            taps.size(0),
            static_cast<int>(taps.size(1))};
  }
};

}  // namespace

at::Tensor fir_forward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const Halo& halo) {
  const Problem problem(inputs, taps, chunks, halo);
  at::Tensor out = empty_rows(inputs.v);
  with_dtype(out, [&]<class T>() {
    problem.queue.enqueue(FirForwardKernel<T>{problem.arguments<T>(), problem.queue.rows<T>(out)});
  });
  return out;
}

FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out) {
  const Problem problem(inputs, taps, chunks, halo);
  const Queue& queue = problem.queue;
  const at::Tensor given = as_rows(grad_out);
  const at::Tensor by_tile = queue.empty({taps.size(0), problem.table.tiles, taps.size(1)}, at::kDouble);
  FirGrads grads{.inputs = empty_rows(inputs), .halo = empty_rows(halo.values)};
  with_dtype(given, [&]<class T>() {
    queue.enqueue(FirBackwardKernel<T>{problem.arguments<T>(), queue.rows<const T>(given),
                                       queue.rows<T>(grads.inputs), queue.rows<float>(grads.halo),
                                       queue.data<double>(by_tile)});
  });
  grads.taps = by_tile.sum(1).to(at::kFloat);
  return grads;
}

}  // namespace cplab::gpu
