#include "step/parallel_mixers.hpp"

#include "kernels/attention/rope.hpp"
#include "kernels/hyena/hyena.hpp"

namespace cplab {

at::Tensor ParallelMixers::attention(const Qkv& inputs) {
  const Rope rope(index_tensor(plan_->positions, inputs.q), inputs.q.size(2), kRopeBase);
  return hooks_->attend({rope(inputs.q), rope(inputs.k), inputs.v}, *plan_, *place_, hooks_->attention);
}

at::Tensor ParallelMixers::hyena(const Gated& inputs, const HyenaWeights& weights) {
  const int64_t channels = inputs.v.size(0);
  if (weights.kind == HyenaKind::long_modal) {
    const Modes modes = modes_of(weights, channels);
    if (plan_->mixers == MixerStrategy::local)
      return modal_by_state(inputs, modes, plan_->layout, place_->cp);
    return on_whole_documents(inputs, whole_modal(modes));
  }
  const at::Tensor taps = fir_taps(weights, channels);
  if (const auto halo = plan_->halos.find(taps.size(1)); halo != plan_->halos.end()) {
    return fir_by_halo(inputs, taps, plan_->chunks, halo->second, place_->cp);
  }
  return on_whole_documents(inputs, hooks_->convolve(taps));
}

at::Tensor ParallelMixers::on_whole_documents(const Gated& inputs, const WholeConvolution& convolve) const {
  const auto way =
      plan_->mixers == MixerStrategy::all_gather ? convolve_by_all_gather : convolve_by_all_to_all;
  return way(inputs, convolve, plan_->layout, place_->cp);
}

at::Tensor ParallelMixers::mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) {
  if (plan_->mixers == MixerStrategy::local) {
    return mamba2_by_state(inputs, weights, plan_->layout, plan_->halos.at(kMambaTaps), place_->cp,
                           {.enter_states = hooks_->enter_states});
  }
  const auto way = plan_->mixers == MixerStrategy::all_gather ? mamba2_by_all_gather : mamba2_by_all_to_all;
  return way(inputs, weights, plan_->layout, plan_->scan_segments, place_->cp, {});
}

MoeResult ParallelMixers::experts(int64_t /*layer*/, const at::Tensor& x, const MoeWeights& weights) {
  return mixture_of_experts(x, weights, plan_->layout, place_->cp, place_->ep);
}

}  // namespace cplab
