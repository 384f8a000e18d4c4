#include "kernels/mamba/mamba2.hpp"

#include "kernels/layout/regroup.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

/// What a rank's chunks get from the chunks before them. Whole documents get nothing.
struct FromEarlier {
  HaloPlan halo;
  CarryStates carry;
};

at::Tensor mix(const Mamba2Inputs& inputs, const Mamba2Weights& weights, const std::vector<Chunk>& chunks,
               const FromEarlier& earlier, const Group& group, const Mamba2Kernels& kernels) {
  const Tensors activated = kernels.convolve({inputs.x.flatten(1), inputs.bc.flatten(1)},
                                             {weights.x_conv.flatten(0, 1), weights.bc_conv.flatten(0, 1)},
                                             chunks, earlier.halo, group);
  const Tensors heads = widened(weights.heads).unbind(1);
  const at::Tensor dt = at::softplus(widened(inputs.dt) + heads[0]);
  return kernels
      .scan({activated[0].view_as(inputs.x), activated[1].view_as(inputs.bc), dt, dt * -heads[1].exp(),
             heads[2]},
            chunks, earlier.carry)
      .to(inputs.x.scalar_type());
}

}  // namespace

at::Tensor mamba2_by_state(const Mamba2Inputs& inputs, const Mamba2Weights& weights, const Layout& layout,
                           const HaloPlan& halo, const Group& group, const Mamba2Kernels& kernels) {
  const auto carry = [&](const at::Tensor& left_states, const at::Tensor& log_decays) {
    const at::Tensor states = gather_chunks(left_states, layout, group);
    return kernels.enter_states(states, gather_chunks(log_decays, layout, group), layout, group.rank());
  };
  return mix(inputs, weights, layout.chunks(group.rank()),
             {halo, group.size() > 1 ? CarryStates(carry) : nullptr}, group, kernels);
}

at::Tensor mamba2_by_all_to_all(const Mamba2Inputs& inputs, const Mamba2Weights& weights,
                                const Layout& layout, const std::vector<Chunk>& documents, const Group& group,
                                const Mamba2Kernels& kernels) {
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
  return regrouping.gather_features(mix(own, own_weights, documents, {}, group, kernels), kAxes, map.heads);
}

at::Tensor mamba2_by_all_gather(const Mamba2Inputs& inputs, const Mamba2Weights& weights,
                                const Layout& layout, const std::vector<Chunk>& documents, const Group& group,
                                const Mamba2Kernels& kernels) {
  const auto whole = [&](const at::Tensor& local) { return gather_sequence(local, 0, layout, group); };
  return shard(
      mix({whole(inputs.x), whole(inputs.bc), whole(inputs.dt)}, weights, documents, {}, group, kernels), 0,
      layout, group.rank());
}

}  // namespace cplab
