#pragma once

#include "step/hooks.hpp"
#include "step/model/mixers.hpp"

namespace cplab {

/// The mixers of one CP rank. They call the CP kernels as the rank's plan says.
class ParallelMixers final : public Mixers {
 public:
  ParallelMixers(const Plan& plan, const Place& place, const Hooks& hooks)
      : plan_(&plan), place_(&place), hooks_(&hooks) {}

  at::Tensor attention(const Qkv& inputs) override;
  at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) override;
  at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) override;
  MoeResult experts(int64_t layer, const at::Tensor& x, const MoeWeights& weights) override;

 private:
  at::Tensor on_whole_documents(const Gated& inputs, const WholeConvolution& convolve) const;

  const Plan* plan_;
  const Place* place_;
  const Hooks* hooks_;
};

}  // namespace cplab
