#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/spawn_options.hpp"

/// These functions decide which process of a cluster runs which rank.
namespace cplab {

/// Returns the reason why this many ranks do not fit the cluster, or nothing if they fit or are threads.
std::optional<std::string> placement_skip_reason(int ranks, const SpawnOptions& options);

/// Returns the CP groups that Megatron forms in a world of this many `processes`.
std::vector<std::vector<int>> cp_groups(int processes, int tp, int cp);

/// Returns the process that runs each rank. With `copies_with_tp`, the ranks are repeated on every CP group
/// of the cluster, and the result lists one copy after another. Otherwise rank r goes to process r if all of
/// those processes exist, and the ranks go to the first processes if not.
std::vector<int> place_ranks(const std::vector<int>& world_ranks, int processes,
                             std::optional<int> copies_with_tp);

}  // namespace cplab
