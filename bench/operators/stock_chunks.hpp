#pragma once

#include <span>
#include <vector>

#include "bench/operators/stock_convolution.hpp"
#include "kernels/hyena/halo.hpp"

namespace cplab::bench {

/// Applies a stock convolution to a rank's chunks, one at a time, each after its halo.
class StockChunks {
 public:
  StockChunks(std::vector<Chunk> chunks, HaloPlan halo, int64_t token_axis)
      : chunks_(std::move(chunks)), halo_(std::move(halo)), axis_(token_axis) {}

  /// Returns the length of each chunk with its halo.
  std::vector<int64_t> input_lengths() const;

  /// Returns each chunk's real tokens.
  Tensors split(const at::Tensor& z) const;

  /// Lays the chunks' tokens end to end again, with zeros at the padding.
  at::Tensor join(const Tensors& pieces) const;

  /// Exchanges the halos of z, and returns the convolution of each of `pieces`, which are `split(z)`.
  Tensors convolve(const at::Tensor& z, const Tensors& pieces, const StockConvolution& convolution,
                   std::span<const at::Tensor> prepared, const Group& cp) const;

 private:
  at::Tensor exchange_halo(const at::Tensor& z, const Group& cp) const;

  std::vector<Chunk> chunks_;
  HaloPlan halo_;
  int64_t axis_;
};

}  // namespace cplab::bench
