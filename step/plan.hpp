#pragma once

#include <map>
#include <vector>

#include "kernels/attention/plan.hpp"
#include "kernels/hyena/halo.hpp"
#include "runtime/group.hpp"
#include "step/dataset.hpp"

namespace cplab {

/// Where one rank stands in the topology that took effect.
struct Place {
  Topology topology;
  Group all;  ///< Every computing rank: the CP, DP and PP peers.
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
  bool packed;  ///< Otherwise its documents are the rows of a batch.
  std::vector<Chunk> chunks;
  std::vector<int64_t> positions;  ///< For RoPE, of each slot.
  AttentionSpec attention_spec;
  AttentionPlan attention;  ///< As made from that.
  MixerStrategy mixers;
  std::map<int64_t, HaloPlan> halos;  ///< By the filter's taps. A filter without one takes whole documents.
  std::vector<Chunk> scan_segments;   ///< Those whole documents, for a scan: its state starts anew at each.
  Range layers;                       ///< Of this pipeline stage.
  int64_t pipeline_recv_tokens;       ///< From the stages on either side.
  double loss_weight;                 ///< Of each target: one over the step's targets, wherever they are.
  double balancing_weight;            ///< Of the experts' balancing loss, which is a sum over tokens.
};

Plan make_plan(const Scenario& scenario, const Place& place, const Packing& packing, const Dataset& dataset);

}  // namespace cplab
