#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"

namespace cplab::gpu {
namespace {

template <class T>
TokenWalk<T> token_walk(Queue& queue, const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
                        const std::vector<Range>& halos) {
  static_assert(TokenWalk<T>::kTaps == kMambaTaps);
  return {queue.table(spans_of(chunks, halos),
                      [](const ChunkSpan& span) { return ceil_div(span.slots, TokenWalk<T>::kTokens); }),
          queue.data<const T>(tensors.in), queue.data<const float>(tensors.weights),
          queue.data<const float>(tensors.halo), tensors.in.size(1)};
}

at::Tensor convolve_tokens(const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
                           const std::vector<Range>& halos) {
  Queue queue(tensors.in.device());
  at::Tensor out = queue.empty(tensors.in.sizes(), tensors.in.scalar_type());
  with_dtype(out, [&]<class T>() {
    queue.enqueue(
        TokenConvolutionKernel<T>{token_walk<T>(queue, tensors, chunks, halos), queue.data<T>(out)});
  });
  return out;
}

TokenConvolution pull_back_tokens(const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
                                  const std::vector<Range>& halos, const at::Tensor& grad_out) {
  Queue queue(tensors.in.device());
  TokenConvolution grads{.in = queue.empty(tensors.in.sizes(), tensors.in.scalar_type()),
                         .halo = tensors.halo.defined() ? at::zeros_like(tensors.halo) : at::Tensor()};
  with_dtype(grad_out, [&]<class T>() {
    const TokenWalk<T> walk = token_walk<T>(queue, tensors, chunks, halos);
    const at::Tensor by_tile = queue.empty({walk.chunks.tiles, kMambaTaps + 1, walk.channels}, at::kFloat);
    queue.enqueue(TokenConvolutionBackwardKernel<T>{walk, queue.data<const T>(grad_out),
                                                    queue.data<T>(grads.in), queue.data<float>(grads.halo),
                                                    queue.data<float>(by_tile)});
    grads.weights = by_tile.sum(0);
  });
  return grads;
}

}  // namespace

constexpr TokenConvolutionPasses kTokenConvolution{convolve_tokens, pull_back_tokens};

}  // namespace cplab::gpu
