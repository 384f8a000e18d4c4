// Faults in how a job is set up.
#include <fmt/format.h>

#include <stdexcept>

#include "repro/faults/faults.hpp"

namespace cplab::faults {

/// Settings are copied onto a checkpoint's configuration from a list that lacks the CP size.
void drop_cp_setting(Slots& slots) {
  slots.configure = [inner = slots.configure](const Scenario& scenario) {
    const Topology asked = inner(scenario);
    return Topology{
        .world_size = asked.world_size, .tp = asked.tp, .pp = asked.pp, .ep = asked.ep, .order = asked.order};
  };
}

/// Group set-up has a guard from before expert groups could span CP ranks.
void refuse_ep_with_cp(Slots& slots) {
  slots.configure = [inner = slots.configure](const Scenario& scenario) {
    const Topology topology = inner(scenario);
    if (topology.ep > 1 && topology.cp > 1) {
      throw std::runtime_error(
          fmt::format("group set-up refuses EP {} together with CP {}", topology.ep, topology.cp));
    }
    return topology;
  };
}

/// Two libraries each have a registry. Set-up initialises one, and the training loop imports the other.
void read_other_calculator(Slots& slots) {
  slots.count_microbatches = [inner = slots.count_microbatches, other = MicrobatchRegistry()](
                                 const MicrobatchRegistry& /*initialised*/) { return inner(other); };
}

}  // namespace cplab::faults
