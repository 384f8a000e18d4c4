#pragma once

#include "kernels/attention/blockwise.hpp"
#include "step/model/mixers.hpp"
#include "step/plan.hpp"

namespace cplab {

/// The CP kernels, carrying out one rank's plan.
class ParallelMixers final : public Mixers {
 public:
  ParallelMixers(const Plan& plan, const Place& place, const BlockKernels& kernels)
      : plan_(&plan), place_(&place), kernels_(&kernels) {}

  at::Tensor attention(const Qkv& inputs) override;
  at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) override;
  at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) override;
  MoeResult experts(int64_t layer, const at::Tensor& x, const MoeWeights& weights) override;

 private:
  const Plan* plan_;
  const Place* place_;
  const BlockKernels* kernels_;
};

}  // namespace cplab
