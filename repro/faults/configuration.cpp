// Faults in how a job is set up.
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "repro/faults/fault.hpp"

namespace cplab::faults {

/// Settings are copied onto a checkpoint's configuration from a list that lacks the CP size.
void drop_cp_setting(Hooks& hooks) {
  hooks.configure = [inner = hooks.configure](const Scenario& scenario) {
    const Topology asked = inner(scenario);
    return Topology{
        .world_size = asked.world_size, .tp = asked.tp, .pp = asked.pp, .ep = asked.ep, .order = asked.order};
  };
}

/// Group set-up has a guard from before expert groups could span CP ranks.
void refuse_ep_with_cp(Hooks& hooks) {
  hooks.configure = [inner = hooks.configure](const Scenario& scenario) {
    const Topology topology = inner(scenario);
    if (topology.ep > 1 && topology.cp > 1) {
      throw std::runtime_error(
          fmt::format("group set-up refuses EP {} together with CP {}", topology.ep, topology.cp));
    }
    return topology;
  };
}

/// Two libraries each have a registry. Set-up initialises one, and the training loop imports the other.
void read_other_calculator(Hooks& hooks) {
  hooks.count_microbatches = [inner = hooks.count_microbatches, other = MicrobatchRegistry()](
                                 const MicrobatchRegistry& /*initialised*/) { return inner(other); };
}

/// The batch size is worked out from the whole world, as if CP ranks each had samples of their own.
void count_cp_ranks_as_replicas(Hooks& hooks) {
  hooks.deal = [inner = hooks.deal](int64_t count, const Scenario& scenario, const Place& place) {
    return inner(std::max<int64_t>(count / place.cp.size(), 1), scenario, place);
  };
}

/// One CP rank decides by itself to warm up, and runs its first microbatch once more than the others.
void warm_up_on_one_rank(Hooks& hooks) {
  hooks.deal = [inner = hooks.deal](int64_t count, const Scenario& scenario, const Place& place) {
    std::vector<Range> microbatches = inner(count, scenario, place);
    if (place.cp.size() > 1 && place.cp.rank() == place.cp.size() - 1)
      microbatches.insert(microbatches.begin(), Range(microbatches.at(0)));
    return microbatches;
  };
}

/// The shape that a pipeline stage expects is worked out from the sequence's length, without the CP size.
void receive_unsplit_shape(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& /*place*/) {
    plan.pipeline_recv_tokens = plan.layout.packing().slots();
  });
}

}  // namespace cplab::faults
