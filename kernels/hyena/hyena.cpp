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

/// Returns x2 * v at `slots`, as float32 [channels, slots]. A short filter's whole step can take only a
/// millisecond on the CPU, so there this is one loop, which also lays the values out as they are sent.
at::Tensor gated_tails(const Gated& inputs, const std::vector<int64_t>& slots) {
  if (!inputs.v.is_cpu() || inputs.v.scalar_type() != at::kFloat)
    return select_slots(inputs, index_tensor(slots, inputs.v)).input();
  const int64_t channels = inputs.v.size(0);
  const at::Tensor tails = at::empty({std::ssize(slots), channels}, at::kFloat);
  auto* const out = tails.data_ptr<float>();
  const auto v = inputs.v.accessor<float, 2>();
  const bool is_gated = inputs.x2.defined();
  const auto x2 = is_gated ? inputs.x2.accessor<float, 2>() : v;
  for (int64_t i = 0; i < std::ssize(slots); ++i) {
    TORCH_CHECK(slots[i] >= 0 && slots[i] < v.size(1), "a halo reaches past ", v.size(1), " slots");
    for (int64_t channel = 0; channel < channels; ++channel)
      out[i * channels + channel] = v[channel][slots[i]] * (is_gated ? x2[channel][slots[i]] : 1);
  }
  return tails.t();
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
  const Halo halo{fetch_halo(gated_tails(inputs, plan.sent_slots), plan, group), plan.columns};
  return fir(inputs, taps, chunks, halo, [=](const FirGrads& grads) {
    const at::Tensor returned = return_halo(grads.halo, plan, group);
    const Gated tails =
        inputs.x2.defined() ? select_slots(inputs, index_tensor(plan.sent_slots, inputs.v)) : Gated{};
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
  std::vector<int64_t> back_by;  // Minus the slots in each of a document's chunks.
  for (int64_t document = 0; document < layout.packing().documents(); ++document)
    back_by.push_back(-layout.chunk(document, 0).slots);
  const at::Tensor log_decays = index_tensor(back_by, left_states).view({-1, 1, 1, 1}) * rate;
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
