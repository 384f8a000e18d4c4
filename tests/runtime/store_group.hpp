#pragma once

#include "runtime/processes/cluster.hpp"

namespace cplab {

/// The `nccl` transport with a stand-in for ProcessGroupNCCL, which moves CPU tensors through the store. All
/// else is the real thing: the launcher's variables, the rendezvous, the mail and the calls on the group.
std::unique_ptr<Cluster> join_with_store_groups(double timeout_seconds);

}  // namespace cplab
