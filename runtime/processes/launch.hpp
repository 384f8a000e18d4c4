#pragma once

#include "runtime/launch.hpp"

namespace cplab::processes {

/// `cplab::launch` for ranks that are the processes of a cluster.
std::vector<RankOutcome> launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body);

}  // namespace cplab::processes
