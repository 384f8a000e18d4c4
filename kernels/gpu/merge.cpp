#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"

namespace cplab::gpu {
namespace {

template <class T>
ByHead<T> by_head(const Queue& queue, const at::Tensor& tensor) {
  return {queue.data<T>(tensor), tensor.stride(0), tensor.stride(1)};
}

}  // namespace

void merge_rows(const Partial& running, const std::vector<Run>& runs, const Partial& block) {
  if (block.out.numel() == 0) return;
  Queue queue(running.out.device());
  std::vector<MergeSpan> spans;
  for (const Run& run : runs) spans.push_back({.target = run.whole, .count = run.count});
  const auto table = queue.table(std::move(spans), [](const MergeSpan& span) { return span.count; });
  const at::Tensor values = block.out.stride(2) == 1 ? block.out : block.out.contiguous();
  with_dtype(values, [&]<class T>() {
    queue.enqueue(MergeKernel<T>{.spans = table,
                                 .out = by_head<float>(queue, running.out),
                                 .lse = by_head<float>(queue, running.lse),
                                 .block_out = by_head<const T>(queue, values),
                                 .block_lse = by_head<const float>(queue, block.lse),
                                 .heads = values.size(1),
                                 .dim = static_cast<int>(values.size(2))});
  });
}

}  // namespace cplab::gpu
