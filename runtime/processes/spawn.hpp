#pragma once

#include "runtime/spawn.hpp"

namespace cplab::processes {

/// Implements `cplab::spawn` for ranks that are the processes of a cluster.
std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

}  // namespace cplab::processes
