#include "kernels/autograd.hpp"
#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"

namespace cplab::gpu {
namespace {

/// LibTorch has no derivative for a product whose result is wider than its factors.
at::Tensor wide_product(const at::Tensor& left, const at::Tensor& right) {
  if (left.scalar_type() == at::kFloat) return at::bmm(left, right);
  const at::Tensor a = left.detach();
  const at::Tensor b = right.detach();
  return attach_pullback(at::bmm(a, b, at::kFloat), {left, right}, [=](const at::Tensor& grad) {
    const at::Tensor rounded = grad.to(a.scalar_type());
    return Tensors{at::bmm(rounded, b.mT()), at::bmm(a.mT(), rounded)};
  });
}

at::Tensor weigh_pairs(const at::Tensor& scores, const at::Tensor& through, const at::Tensor& dt,
                       at::ScalarType dtype) {
  const int64_t tokens = dt.size(2);
  TORCH_CHECK(tokens <= TilePairs::kThreads && tokens % DecayGradsKernel<float>::kRows == 0,
              "a block of the scan cannot have ", tokens, " tokens on a GPU");
  const auto pairs_on = [=, dense = scores.detach().contiguous()](const Queue& queue) {
    return TilePairs{queue.data<const float>(dense),
                     queue.data<const double>(through),
                     queue.data<const float>(dt),
                     dt.size(0),
                     dt.size(1),
                     dt.size(1) / dense.size(1),
                     static_cast<int>(tokens)};
  };
  const Queue queue(dt.device());
  const at::Tensor weights = queue.empty({dt.size(0), dt.size(1), tokens, tokens}, dtype);
  with_dtype(weights,
             [&]<class T>() { queue.enqueue(WeighPairsKernel<T>{pairs_on(queue), queue.data<T>(weights)}); });

  return attach_pullback(weights, {scores, through, dt}, [=](const at::Tensor& grad) {
    const Queue later(grad.device());
    const at::Tensor given = grad.contiguous();
    Tensors grads{later.empty(scores.sizes(), at::kFloat), later.empty(dt.sizes(), at::kDouble),
                  later.empty(dt.sizes(), at::kFloat)};
    with_dtype(given, [&]<class T>() {
      later.enqueue(
          ScoreGradsKernel<T>{pairs_on(later), later.data<const T>(given), later.data<float>(grads[0])});
      later.enqueue(DecayGradsKernel<T>{pairs_on(later), later.data<const T>(given),
                                        later.data<double>(grads[1]), later.data<float>(grads[2])});
    });
    return grads;
  });
}

at::Tensor pass_states(const at::Tensor& added, const at::Tensor& decay, const std::vector<Range>& ranges,
                       bool backwards) {
  Queue queue(added.device());
  std::vector<TileRange> chunks;
  for (const Range& range : ranges) chunks.push_back({.count = range.count});
  at::Tensor states = queue.empty(added.sizes(), at::kFloat);
  queue.enqueue(
      PassStatesKernel{queue.table(std::move(chunks), [](const TileRange& own) { return own.count; }),
                       queue.data<const float>(added), queue.data<const float>(decay),
                       queue.data<float>(states), added.size(1), added.size(2) * added.size(3), backwards});
  return states;
}

}  // namespace

constexpr ScanSteps kScanSteps{wide_product, weigh_pairs, pass_states};

}  // namespace cplab::gpu
