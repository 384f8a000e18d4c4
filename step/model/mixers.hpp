#pragma once

#include "kernels/attention/flash.hpp"
#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "kernels/moe/moe.hpp"

namespace cplab {

inline constexpr double kRopeBase = 10'000;

/// The operations of a model in which tokens meet. Everything else works on one token at a time and is the
/// same however the sequence is cut, so this is all that differs between a CP rank and the reference.
class Mixers {
 public:
  virtual ~Mixers() = default;

  /// Applies RoPE to q and k first.
  virtual at::Tensor attention(const Qkv& inputs) = 0;
  virtual at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) = 0;
  virtual at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) = 0;
  virtual MoeResult experts(int64_t layer, const at::Tensor& x, const MoeWeights& weights) = 0;
};

}  // namespace cplab
