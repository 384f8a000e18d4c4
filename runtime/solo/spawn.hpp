#pragma once

#include "runtime/spawn.hpp"

namespace cplab::solo {

/// Runs the options' `solo_rank` alone. What it receives is made from what it sends, inside each wait.
RankOutcome spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                  const std::function<void(const Rank&)>& body);

}  // namespace cplab::solo
