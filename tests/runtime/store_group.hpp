#pragma once

#include <set>

#include "runtime/processes/cluster.hpp"

namespace cplab {

/// The `nccl` transport with a stand-in for ProcessGroupNCCL, which moves CPU tensors through the store. All
/// else is the real thing: the launcher's variables, the rendezvous, the mail and the calls on the group.
/// If CPLAB_FAKE_GPU is set, the process claims to see only one GPU, with that UUID.
std::unique_ptr<Cluster> join_with_store_groups(double timeout_seconds);

/// What this process has done with its stand-in groups, each of which is named by its processes.
struct GroupUse {
  std::set<std::vector<int>> made;
  std::set<std::vector<int>> exchanged_on;
  int new_paths = 0;  ///< The first sends to a peer within a group, each of which NCCL would have to set up.
};
inline GroupUse group_use;

}  // namespace cplab
