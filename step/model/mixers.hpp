#pragma once

#include "kernels/attention/flash.hpp"
#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "kernels/moe/moe.hpp"

namespace cplab {

inline constexpr double kRopeBase = 10'000;

/// The operations of a model that combine different tokens. Everything else works on one token at a time, and
/// is the same however the sequence is sharded. A CP rank and the reference therefore share the Model, and
/// differ only in their Mixers.
class Mixers {
 public:
  virtual ~Mixers() = default;

  /// Applies RoPE to q and k, and then attends.
  virtual at::Tensor attention(const Qkv& inputs) = 0;
  virtual at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) = 0;
  virtual at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) = 0;
  virtual MoeResult experts(int64_t layer, const at::Tensor& x, const MoeWeights& weights) = 0;
};

}  // namespace cplab
