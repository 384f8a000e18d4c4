#pragma once

#include "runtime/launch.hpp"

namespace cplab::threads {

/// `cplab::launch` for ranks that are threads of this process.
std::vector<RankOutcome> launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body);

}  // namespace cplab::threads
