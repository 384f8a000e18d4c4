#include "runtime/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "runtime/processes/cluster.hpp"
#include "runtime/topology.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::optional<std::string> skip_reason(int ranks, int processes, std::optional<int> tp) {
  const std::string launched = fmt::format("the job has {}", counted(processes, "process"));
  if (!tp)
    return ranks <= processes ? std::nullopt
                              : std::optional(fmt::format("it needs {} ranks, and {}", ranks, launched));
  if (processes % (ranks * *tp) == 0) return std::nullopt;
  return fmt::format("{}, which {}CP {} does not divide", launched,
                     *tp == 1 ? "" : fmt::format("TP {} x ", *tp), ranks);
}

}  // namespace

std::optional<std::string> placement_skip_reason(int ranks, const SpawnOptions& options) {
  return options.cluster == nullptr ? std::nullopt
                                    : skip_reason(ranks, options.cluster->size(), options.copies_with_tp);
}

std::vector<std::vector<int>> cp_groups(int processes, int tp, int cp) {
  return Topology{.world_size = processes, .tp = tp, .cp = cp}.grid().groups({Axis::cp});
}

std::vector<int> place_ranks(const std::vector<int>& world_ranks, int processes,
                             std::optional<int> copies_with_tp) {
  const auto ranks = static_cast<int>(world_ranks.size());
  if (const auto reason = skip_reason(ranks, processes, copies_with_tp))
    throw MachineError("cannot launch: " + *reason);
  std::vector<int> hosts;
  if (copies_with_tp) {
    for (const std::vector<int>& group : cp_groups(processes, *copies_with_tp, ranks))
      hosts.insert(hosts.end(), group.begin(), group.end());
    return hosts;
  }
  hosts = world_ranks;
  if (std::ranges::max(world_ranks) >= processes) std::iota(hosts.begin(), hosts.end(), 0);
  return hosts;
}

}  // namespace cplab
