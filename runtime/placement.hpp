#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/spawn_options.hpp"

/// Which process of a cluster runs which rank.
namespace cplab {

/// Why a launch of this many ranks does not fit the cluster, if it has one and does not.
std::optional<std::string> placement_skip_reason(int ranks, const SpawnOptions& options);

/// Megatron's CP groups in a world of `processes`.
std::vector<std::vector<int>> cp_groups(int processes, int tp, int cp);

/// The process of each rank, copy after copy. Without copies, ranks go to the processes of their own numbers
/// if there are that many, and else to the first ones.
std::vector<int> place_ranks(const std::vector<int>& world_ranks, int processes,
                             std::optional<int> copies_with_tp);

}  // namespace cplab
