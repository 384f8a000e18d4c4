#pragma once

#include "runtime/spawn.hpp"

namespace cplab::threads {

/// Implements `cplab::spawn` for ranks that are threads of this process.
std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

}  // namespace cplab::threads
