#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"

namespace cplab::gpu {
namespace {

template <class T>
ByHead<T> by_head(const Queue& queue, const at::Tensor& tensor) {
  return {queue.data<T>(tensor), tensor.stride(0), tensor.stride(1)};
}

}  // namespace

void merge_block(const Partial& running, const Partial& block) {
  if (running.out.numel() == 0) return;
  const Queue queue(running.out.device());
  const at::Tensor values = block.out.stride(2) == 1 ? block.out : block.out.contiguous();
  with_dtype(values, [&]<class T>() {
    queue.enqueue(MergeKernel<T>{.out = by_head<float>(queue, running.out),
                                 .lse = by_head<float>(queue, running.lse),
                                 .block_out = by_head<const T>(queue, values),
                                 .block_lse = by_head<const float>(queue, block.lse),
                                 .tokens = values.size(0),
                                 .heads = values.size(1),
                                 .dim = static_cast<int>(values.size(2))});
  });
}

}  // namespace cplab::gpu
