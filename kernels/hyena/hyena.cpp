#include "kernels/hyena/hyena.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"
#include "kernels/hyena/fir.hpp"
#include "kernels/hyena/modal.hpp"
#include "kernels/layout/carry.hpp"
#include "kernels/layout/regroup.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

/// x2 and v at `slots`, in float32.
Gated select_slots(const Gated& inputs, const at::Tensor& slots) {
  const Untracked untracked;
  return {.x2 = inputs.x2.defined() ? widened(inputs.x2.index_select(1, slots)) : at::Tensor(),
          .v = widened(inputs.v.index_select(1, slots))};
}

/// `settle` may add to the gradients what other ranks found.
at::Tensor fir(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
               const Halo& halo, const std::function<void(const FirGrads&)>& settle) {
  const at::Tensor out = fir_forward(inputs, taps, chunks, halo);
  return attach_pullback(out, {inputs.x1, inputs.x2, inputs.v, taps}, [=](const at::Tensor& grad) {
    const FirGrads grads = fir_backward(inputs, taps, chunks, halo, grad);
    if (settle) settle(grads);
    return Tensors{grads.inputs.x1, grads.inputs.x2, grads.inputs.v, grads.taps};
  });
}

}  // namespace

at::Tensor fir_by_halo(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const HaloPlan& plan, const Group& group) {
  if (plan.empty()) return fir(inputs, taps, chunks, {}, nullptr);
  const Gated tails = select_slots(inputs, index_tensor(plan.sent_slots, inputs.v));
  const Halo halo{fetch_halo(tails.input(), plan, group), plan.columns};
  return fir(inputs, taps, chunks, halo, [=](const FirGrads& grads) {
    const at::Tensor returned = return_halo(grads.halo, plan, group);
    add_to_tails(grads.inputs.v, plan, tails.x2.defined() ? returned * tails.x2 : returned);
    if (tails.x2.defined()) add_to_tails(grads.inputs.x2, plan, returned * tails.v);
  });
}

at::Tensor modal_by_state(const Gated& inputs, const Modes& modes, const Layout& layout, const Group& group) {
  const std::vector<Chunk> chunks = layout.chunks(group.rank());
  if (group.size() == 1) return modal_convolve(inputs, modes, chunks, {});
  return modal_convolve(inputs, modes, chunks, [&](const at::Tensor& left_states) {
    return entering_modal_states(left_states, modes.rate.detach(), layout, group);
  });
}

at::Tensor entering_modal_states(const at::Tensor& left_states, const at::Tensor& rate, const Layout& layout,
                                 const Group& group) {
  TORCH_CHECK(layout.has_unbroken_chunks(), "passing states needs the zigzag or contiguous layout");
  const at::Tensor chunk_slots = index_tensor(layout.packing().cu_seqlens_padded, left_states)
                                     .diff()
                                     .floor_divide(layout.chunks_per_document());
  const at::Tensor log_decays =
      (chunk_slots.view({-1, 1, 1, 1}) * -rate).expand({-1, layout.chunks_per_document(), -1, -1});
  return entering_states(gather_chunks(left_states, layout, group), log_decays, layout, group.rank());
}

WholeConvolution whole_fir(const at::Tensor& taps) {
  return [taps](const Gated& inputs, Range channels, const std::vector<Chunk>& chunks) {
    return fir(inputs, taps.narrow(0, channels.begin, channels.count), chunks, {}, nullptr);
  };
}

WholeConvolution whole_modal(const Modes& modes) {
  return [modes](const Gated& inputs, Range channels, const std::vector<Chunk>& chunks) {
    return modal_convolve(inputs, modes.channels(channels), chunks, {});
  };
}

at::Tensor convolve_by_all_to_all(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group) {
  const std::vector<Chunk> documents = layout.coarsened(1).chunks(0);
  if (group.size() == 1) return convolve(inputs, {0, inputs.v.size(0)}, documents);

  constexpr Regrouping::Axes kAxes{.tokens = 1, .features = 0};
  const Regrouping regrouping(layout, group);
  const std::vector<Range> shares = regrouping.even_shares(inputs.v.size(0));
  at::Tensor flowing = regrouping.gather_tokens(inputs.input(), kAxes, shares);
  flowing = convolve({.v = flowing}, shares[group.rank()], documents);
  flowing = regrouping.gather_features(flowing, kAxes, shares);
  return inputs.gate(flowing);
}

at::Tensor convolve_by_all_gather(const Gated& inputs, const WholeConvolution& convolve, const Layout& layout,
                                  const Group& group) {
  const at::Tensor whole = convolve({.v = gather_sequence(inputs.input(), 1, layout, group)},
                                    {0, inputs.v.size(0)}, layout.coarsened(1).chunks(0));
  return inputs.gate(shard(whole, 1, layout, group.rank()));
}

}  // namespace cplab
