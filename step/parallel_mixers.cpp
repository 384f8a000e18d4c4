#include "step/parallel_mixers.hpp"

#include "kernels/attention/attention.hpp"
#include "kernels/attention/rope.hpp"
#include "kernels/hyena/hyena.hpp"

namespace cplab {

at::Tensor ParallelMixers::attention(const Qkv& inputs) {
  const Rope rope(index_tensor(plan_->positions, inputs.q), inputs.q.size(2), kRopeBase);
  return cplab::attention({rope(inputs.q), rope(inputs.k), inputs.v}, plan_->attention, plan_->layout,
                          place_->cp, *kernels_);
}

at::Tensor ParallelMixers::hyena(const Gated& inputs, const HyenaWeights& weights) {
  const int64_t channels = inputs.v.size(0);
  if (weights.kind == HyenaKind::long_modal) {
    const Modes modes = modes_of(weights, channels);
    if (plan_->passes_state) return modal_by_state(inputs, modes, plan_->layout, place_->cp);
    return convolve_by_all_to_all(inputs, whole_modal(modes), plan_->layout, place_->cp);
  }
  const at::Tensor taps = fir_taps(weights, channels);
  if (const auto halo = plan_->halos.find(taps.size(1)); halo != plan_->halos.end()) {
    return fir_by_halo(inputs, taps, plan_->chunks, halo->second, place_->cp);
  }
  return convolve_by_all_to_all(inputs, whole_fir(taps), plan_->layout, place_->cp);
}

at::Tensor ParallelMixers::mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) {
  if (plan_->passes_state)
    return mamba2_by_state(inputs, weights, plan_->layout, plan_->halos.at(kMambaTaps), place_->cp);
  return mamba2_by_all_to_all(inputs, weights, plan_->layout, place_->cp);
}

MoeResult ParallelMixers::experts(int64_t /*layer*/, const at::Tensor& x, const MoeWeights& weights) {
  return mixture_of_experts(x, weights, plan_->layout, place_->cp, place_->ep);
}

}  // namespace cplab
