#include "step/plan.hpp"

#include <numeric>

#include "kernels/hyena/filters.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "step/model/model.hpp"

namespace cplab {
namespace {

/// Returns the lengths, in taps, of the filters that this layer applies with a halo exchange.
std::vector<int64_t> halo_filters(LayerKind layer, MixerStrategy strategy) {
  const bool local = strategy == MixerStrategy::local;
  if (layer == LayerKind::hyena_short) return {kInputTaps, kShortTaps};
  if (layer == LayerKind::hyena_medium && local) return {kInputTaps, kMediumTaps};
  if (layer == LayerKind::hyena_medium || layer == LayerKind::hyena_long) return {kInputTaps};
  if (layer == LayerKind::mamba && local) return {kMambaTaps};
  return {};
}

}  // namespace

Place::Place(const Topology& in_effect, const Group& world)
    : topology(in_effect),
      all(world),
      cp(world.subgroup("cp", topology.grid().group(rank(), {Axis::cp}))),
      dp(world.subgroup("dp", topology.grid().group(rank(), {Axis::dp}))),
      pp(world.subgroup("pp", topology.grid().group(rank(), {Axis::pp}))),
      ep(world.subgroup("ep", topology.expert_grid(topology.tp).group(rank(), {Axis::ep}))) {}

Plan make_plan(const Scenario& scenario, const Place& place, const Packing& packing, const Dataset& dataset) {
  const ModelShape shape = scenario.local_shape();
  const Layout layout(scenario.layout, place.cp.size(), packing);
  const int rank = place.cp.rank();
  const AttentionSpec spec{scenario.attention, shape.mask,     std::gcd(scenario.inner_cp, place.cp.size()),
                           shape.heads,        shape.kv_heads, scenario.attention_kernel};
  Plan plan{.layout = layout,
            .packed = scenario.packed,
            .chunks = layout.chunks(rank),
            .positions = layout.positions(rank),
            .attention_spec = spec,
            .attention = plan_attention(spec, layout, rank),
            .mixers = scenario.mixers,
            .scan_segments = layout.coarsened(1).chunks(0),
            .layers = even_share(std::ssize(shape.layers), place.pp.size(), place.pp.rank()),
            .pipeline_recv_tokens = layout.local_slots(),
            .loss_weight = 1 / static_cast<double>(dataset.targets()),
            .balancing_weight = kBalancingWeight / static_cast<double>(dataset.tokens())};
  const bool has_halos =
      scenario.mixers == MixerStrategy::upstream || scenario.mixers == MixerStrategy::local;
  if (!has_halos || !layout.has_unbroken_chunks()) return plan;
  for (const LayerKind layer : shape.layers) {
    for (const int64_t taps : halo_filters(layer, scenario.mixers)) {
      if (!plan.halos.contains(taps)) plan.halos[taps] = plan_halo(layout, rank, taps - 1);
    }
  }
  return plan;
}

}  // namespace cplab
