#pragma once

#include <map>
#include <vector>

#include "kernels/attention/plan.hpp"
#include "kernels/hyena/halo.hpp"
#include "runtime/group.hpp"
#include "step/scenario.hpp"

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
  std::vector<Chunk> chunks;
  std::vector<int64_t> positions;  ///< For RoPE, of each slot.
  AttentionPlan attention;
  std::map<int64_t, HaloPlan> halos;  ///< By the filter's taps. A filter without one goes by all-to-all.
  bool passes_state;                  ///< Otherwise scans go by all-to-all.
  Range layers;                       ///< Of this pipeline stage.
  double loss_weight;                 ///< Of each token: one over the step's tokens, wherever they are.
};

Plan make_plan(const Scenario& scenario, const Place& place, const Packing& packing, int64_t step_tokens);

}  // namespace cplab
