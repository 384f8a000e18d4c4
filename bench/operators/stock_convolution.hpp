#pragma once

#include <span>
#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "runtime/device.hpp"

/// Causal convolutions in plain LibTorch calls: the baseline that the tuned kernels are measured against.
namespace cplab::bench {

/// Depthwise convolution by conv1d or by FFT, whichever is faster here.
class StockConvolution {
 public:
  /// For inputs of these lengths, and a filter of `lags` lags. Times both methods to choose.
  StockConvolution(int64_t channels, const std::vector<int64_t>& lengths, int64_t lags, bool backward,
                   const Device& device);

  /// From the filter [channels, lags], lag 0 first, to what a call takes. Without a backward pass that
  /// includes its transforms.
  Tensors prepare(const at::Tensor& filter) const;

  /// z: float32 [channels, one of the lengths].
  at::Tensor operator()(const at::Tensor& z, std::span<const at::Tensor> prepared) const;

  const char* method() const { return by_fft_ ? "fft" : "conv1d"; }

 private:
  int64_t fft_size(int64_t length) const;
  at::Tensor transform(const at::Tensor& filter, int64_t length) const;

  std::vector<int64_t> lengths_;  // Each once.
  int64_t lags_;
  bool backward_;
  bool by_fft_ = true;
};

/// The powers of a modal filter's decays up to some lag, as a coarse table times a fine one, so that what
/// follows is matrix products.
class ModePowers {
 public:
  ModePowers(const at::Tensor& rate, int64_t lags);

  /// The sum over modes of weights * decay^lag: [channels, order] to [channels, lags].
  at::Tensor expand(const at::Tensor& weights) const;

  /// The sum over tokens of z * decay^age, the last token's age being 0: [channels, lags] to [channels,
  /// order].
  at::Tensor reduce(const at::Tensor& z) const;

 private:
  int64_t lags_;
  at::Tensor coarse_;  // [channels, blocks, order]
  at::Tensor fine_;    // [channels, order, lags in a block]
};

}  // namespace cplab::bench
