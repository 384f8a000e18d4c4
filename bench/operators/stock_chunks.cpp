#include "bench/operators/stock_chunks.hpp"

#include "kernels/autograd.hpp"

namespace cplab::bench {

std::vector<int64_t> StockChunks::input_lengths() const {
  std::vector<int64_t> lengths;
  for (size_t i = 0; i < chunks_.size(); ++i)
    lengths.push_back(chunks_[i].tokens + (halo_.empty() ? 0 : halo_.columns[i].count));
  return lengths;
}

/// This takes no needless view, because a view's backward pass costs a copy.
Tensors StockChunks::split(const at::Tensor& z) const {
  std::vector<int64_t> sizes;
  for (const Chunk& chunk : chunks_) sizes.push_back(chunk.slots);
  Tensors pieces = sizes.size() == 1 ? Tensors{z} : z.split_with_sizes(sizes, axis_);
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (chunks_[i].tokens < sizes[i]) pieces[i] = pieces[i].narrow(axis_, 0, chunks_[i].tokens);
  }
  return pieces;
}

at::Tensor StockChunks::join(const Tensors& pieces) const {
  Tensors padded;
  for (size_t i = 0; i < pieces.size(); ++i) {
    padded.push_back(pieces[i]);
    std::vector<int64_t> padding = pieces[i].sizes().vec();
    padding[axis_] = chunks_[i].slots - chunks_[i].tokens;
    if (padding[axis_] > 0) padded.push_back(pieces[i].new_zeros(padding));
  }
  return padded.size() == 1 ? padded.front() : at::cat(padded, axis_);
}

Tensors StockChunks::convolve(const at::Tensor& z, const Tensors& pieces, const StockConvolution& convolution,
                              std::span<const at::Tensor> prepared, const Group& cp) const {
  const at::Tensor halo = halo_.empty() ? at::Tensor() : exchange_halo(z, cp);
  Tensors outputs;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!halo.defined()) {
      outputs.push_back(convolution(pieces[i], prepared));
      continue;
    }
    const at::Tensor extended = at::cat({narrow(halo, axis_, halo_.columns[i]), pieces[i]}, axis_);
    outputs.push_back(
        convolution(extended, prepared).narrow(axis_, halo_.columns[i].count, chunks_[i].tokens));
  }
  return outputs;
}

at::Tensor StockChunks::exchange_halo(const at::Tensor& z, const Group& cp) const {
  const at::Tensor tails = z.index_select(axis_, index_tensor(halo_.sent_slots, z)).movedim(axis_, 1);
  return attach_pullback(
             fetch_halo(tails, halo_, cp), {tails},
             [plan = halo_, cp](const at::Tensor& grad) { return Tensors{return_halo(grad, plan, cp)}; })
      .movedim(1, axis_);
}

}  // namespace cplab::bench
