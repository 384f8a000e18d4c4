#include "kernels/mamba/mamba2.hpp"

#include "kernels/hyena/hyena.hpp"
#include "kernels/layout/regroup.hpp"
#include "kernels/layout/shard.hpp"
#include "kernels/mamba/scan.hpp"

namespace cplab {
namespace {

/// Convolves [channels, slots] with taps [channels, kMambaTaps].
using Convolve = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& taps)>;

at::Tensor mix(const Mamba2Inputs& inputs, const Mamba2Weights& weights, const std::vector<Chunk>& chunks,
               const Convolve& convolve, const CarryStates& carry) {
  const at::Tensor conv = widened(at::cat({weights.x_conv.flatten(0, 1), weights.bc_conv.flatten(0, 1)}));
  const at::Tensor channels =
      widened(at::cat({inputs.x.flatten(1), inputs.bc.flatten(1)}, 1)).t().contiguous();
  const at::Tensor activated =
      at::silu(convolve(channels, conv.narrow(1, 0, kMambaTaps)) + conv.narrow(1, kMambaTaps, 1));

  const Tensors parts =
      activated.t().contiguous().tensor_split(at::IntArrayRef{inputs.x.size(1) * inputs.x.size(2)}, 1);
  const at::Tensor x = parts[0].unflatten(1, inputs.x.sizes().slice(1));
  const Tensors bc = parts[1].unflatten(1, inputs.bc.sizes().slice(1)).chunk(2, 2);
  const Tensors heads = widened(weights.heads).unbind(1);
  const at::Tensor dt = at::softplus(widened(inputs.dt) + heads[0]);

  const at::Tensor y = chunked_scan({x * dt.unsqueeze(2), dt * -heads[1].exp(), bc[0], bc[1]}, chunks, carry);
  return at::addcmul(y, x, heads[2].unsqueeze(1)).to(inputs.x.scalar_type());
}

at::Tensor mix_whole(const Mamba2Inputs& inputs, const Mamba2Weights& weights,
                     const std::vector<Chunk>& documents) {
  const auto convolve = [&](const at::Tensor& input, const at::Tensor& taps) {
    return whole_fir(taps)({.v = input}, {0, taps.size(0)}, documents);
  };
  return mix(inputs, weights, documents, convolve, nullptr);
}

}  // namespace

at::Tensor mamba2_by_state(const Mamba2Inputs& inputs, const Mamba2Weights& weights, const Layout& layout,
                           const HaloPlan& halo, const Group& group, const EnterStates& enter) {
  const std::vector<Chunk> chunks = layout.chunks(group.rank());
  const auto convolve = [&](const at::Tensor& input, const at::Tensor& taps) {
    return fir_by_halo({.v = input}, taps, chunks, halo, group);
  };
  const auto carry = [&](const at::Tensor& left_states, const at::Tensor& log_decays) {
    const at::Tensor states = gather_chunks(left_states, layout, group);
    return enter(states, gather_chunks(log_decays, layout, group), layout, group.rank());
  };
  return mix(inputs, weights, chunks, convolve, group.size() > 1 ? CarryStates(carry) : nullptr);
}

at::Tensor mamba2_by_all_to_all(const Mamba2Inputs& inputs, const Mamba2Weights& weights,
                                const Layout& layout, const std::vector<Chunk>& documents,
                                const Group& group) {
  constexpr Regrouping::Axes kAxes{.tokens = 0, .features = 1};
  const Regrouping regrouping(layout, group);
  const HeadMap map = map_heads(inputs.x.size(1), inputs.bc.size(1), group.size(), group.rank());
  const Mamba2Inputs own{regrouping.gather_tokens(inputs.x, kAxes, map.heads),
                         groups_for_heads(regrouping.gather_tokens(inputs.bc, kAxes, map.groups), 1, map),
                         regrouping.gather_tokens(inputs.dt, kAxes, map.heads)};
  const Range heads = map.heads[group.rank()];
  if (heads.count == 0) {
    // Nothing to compute, but the backward pass must still come to all three exchanges.
    return regrouping.gather_features(own.x + own.dt.unsqueeze(2) + own.bc.sum(), kAxes, map.heads);
  }

  const Mamba2Weights own_weights{
      narrow(weights.x_conv, 0, heads),
      groups_for_heads(narrow(weights.bc_conv, 0, map.groups[group.rank()]), 0, map),
      narrow(weights.heads, 0, heads)};
  return regrouping.gather_features(mix_whole(own, own_weights, documents), kAxes, map.heads);
}

at::Tensor mamba2_by_all_gather(const Mamba2Inputs& inputs, const Mamba2Weights& weights,
                                const Layout& layout, const std::vector<Chunk>& documents,
                                const Group& group) {
  const auto whole = [&](const at::Tensor& local) { return gather_sequence(local, 0, layout, group); };
  return shard(mix_whole({whole(inputs.x), whole(inputs.bc), whole(inputs.dt)}, weights, documents), 0,
               layout, group.rank());
}

}  // namespace cplab
