#pragma once

#include <map>
#include <vector>

#include "kernels/attention/plan.hpp"
#include "kernels/hyena/halo.hpp"
#include "runtime/group.hpp"
#include "step/dataset.hpp"

namespace cplab {

/// One rank's process groups in the topology that took effect.
struct Place {
  Topology topology;
  Group all;  ///< Every rank that computes, which is the CP, DP and PP peers.
  Group cp;
  Group dp;
  Group pp;
  Group ep;

  Place(const Topology& in_effect, const Group& world);

  int rank() const { return all.members()[all.rank()]; }
  bool first_stage() const { return pp.rank() == 0; }
  bool last_stage() const { return pp.rank() == pp.size() - 1; }
};

/// Every decision that one rank makes for one microbatch, as data. The kernels carry it out.
struct Plan {
  Layout layout;
  bool packed;  ///< Whether the documents form one pack, and not the rows of a batch.
  std::vector<Chunk> chunks;
  std::vector<int64_t> positions;  ///< The position of each slot, for RoPE.
  AttentionSpec attention_spec;
  AttentionPlan attention;  ///< The schedule that was made from `attention_spec`.
  MixerStrategy mixers;

  /// The halo exchange for each filter length, in taps. A filter that has none is applied to whole documents.
  std::map<int64_t, HaloPlan> halos;

  std::vector<Chunk> scan_segments;  ///< One for each document. A scan's state resets at each.
  Range layers;                      ///< The layers of this pipeline stage.
  int64_t pipeline_recv_tokens;      ///< The rows expected from a neighbouring pipeline stage.
  double loss_weight;                ///< 1 / the number of targets in the whole step.
  double balancing_weight;           ///< kBalancingWeight / the number of tokens in the whole step.
};

/// Returns this rank's plan for a microbatch whose documents are padded as `packing` says.
Plan make_plan(const Scenario& scenario, const Place& place, const Packing& packing, const Dataset& dataset);

}  // namespace cplab
