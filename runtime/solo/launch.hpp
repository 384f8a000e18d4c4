#pragma once

#include "runtime/launch.hpp"

namespace cplab::solo {

/// Runs the options' `solo_rank` alone. What it receives is made from what it sends, inside each wait.
RankOutcome launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                   const std::function<void(const Rank&)>& body);

}  // namespace cplab::solo
