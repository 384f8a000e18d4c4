#pragma once

#include <span>
#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "runtime/device.hpp"

/// Causal convolutions in plain LibTorch calls: the baseline that the tuned kernels are measured against.
namespace cplab::bench {

/// A depthwise convolution by conv1d or by FFT, whichever is faster on this machine.
class StockConvolution {
 public:
  /// Times both methods and chooses one, for inputs of these `lengths` and a filter of `lags` taps.
  StockConvolution(int64_t channels, const std::vector<int64_t>& lengths, int64_t lags, bool backward,
                   const Device& device);

  /// Turns a filter [channels, lags], with lag 0 first, into the tensors that a call takes. If there is no
  /// backward pass, the filter's FFTs are computed here, outside the timed step.
  Tensors prepare(const at::Tensor& filter) const;

  /// Convolves z, which is float32 [channels, length] for one of the constructor's lengths.
  at::Tensor operator()(const at::Tensor& z, std::span<const at::Tensor> prepared) const;

  const char* method() const { return by_fft_ ? "fft" : "conv1d"; }

 private:
  int64_t fft_size(int64_t length) const;
  at::Tensor transform(const at::Tensor& filter, int64_t length) const;

  std::vector<int64_t> lengths_;  // The distinct lengths.
  int64_t lags_;
  bool backward_;
  bool by_fft_ = true;
};

/// The powers of a modal filter's decays, stored as decay^(64 a + b) = coarse[a] x fine[b]. With two small
/// tables, both sums below are matrix products.
class ModePowers {
 public:
  ModePowers(const at::Tensor& rate, int64_t lags);

  /// Returns the sum over modes of weights x decay^lag. It maps [channels, order] to [channels, lags].
  at::Tensor expand(const at::Tensor& weights) const;

  /// Returns the sum over tokens of z x decay^age, where the last token's age is 0. It maps [channels, lags]
  /// to [channels, order].
  at::Tensor reduce(const at::Tensor& z) const;

 private:
  int64_t lags_;
  at::Tensor coarse_;  // [channels, blocks, order]
  at::Tensor fine_;    // [channels, order, lags in a block]
};

}  // namespace cplab::bench
