#pragma once

#include <span>
#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "runtime/device.hpp"

/// Causal convolutions in plain LibTorch calls: the baseline that the tuned kernels are measured against.
namespace cplab::bench {

/// A depthwise causal convolution by whichever of four methods is fastest on this machine. Its input and its
/// result have the row's dtype. The FFTs widen them, because LibTorch has none for bfloat16, and so does
/// a CPU's conv1d for float16.
class StockConvolution {
 public:
  struct Demand {
    int64_t channels;
    std::vector<int64_t> lengths;  ///< The lengths of the inputs.
    int64_t lags;                  ///< The filter's taps.
    at::ScalarType dtype;
    bool backward;
    int64_t token_axis =
        1;  ///< Inputs are [channels, length] if this is 1, and [length, channels] if it is 0.
  };

  /// Times the methods that suit the filter, and chooses one.
  StockConvolution(Demand demand, const Device& device);

  /// Turns a float32 filter [channels, lags], with lag 0 first, into the tensors that a call takes. If there
  /// is no backward pass, the filter's FFTs are computed here, outside the timed step.
  Tensors prepare(const at::Tensor& filter) const;

  /// Convolves z, which has one of the demanded lengths.
  at::Tensor operator()(const at::Tensor& z, std::span<const at::Tensor> prepared) const;

  int64_t token_axis() const { return demand_.token_axis; }
  const char* method() const;

 private:
  enum class Method { shifted, conv1d, block_fft, fft };

  at::Tensor by_shifts(const at::Tensor& z, const at::Tensor& taps) const;
  at::Tensor by_fft(const at::Tensor& z, std::span<const at::Tensor> prepared) const;
  int64_t fft_size(int64_t length) const;
  at::Tensor transform(const at::Tensor& filter, int64_t length) const;

  Demand demand_;  // Its lengths are distinct.
  Method method_ = Method::fft;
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
