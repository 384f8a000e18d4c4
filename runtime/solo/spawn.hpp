#pragma once

#include "runtime/spawn.hpp"

namespace cplab::solo {

/// Runs the options' `solo_rank` alone. Each wait fills the tensors that the rank receives with data from the
/// tensors that it sends.
RankOutcome spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                  const std::function<void(const Rank&)>& body);

}  // namespace cplab::solo
