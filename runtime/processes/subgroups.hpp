#pragma once

#include <set>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/processes/cluster.hpp"

/// These functions give each group of ranks its own communicator for its exchanges.
///
/// All members of a group must create its communicator together. An exchange is no place for that: in a halo,
/// a windowed ring or a pipeline some members make no call, and any member may have thrown. So communicators
/// for exchanges are created only where no rank's code is running. That of a spawn's world is created before
/// the ranks start. A subgroup borrows it for the rest of the first spawn in which it exchanges, and gets its
/// own when that spawn has ended. A row is checked before it is timed, so a timed step never borrows one.
namespace cplab::processes {

/// One direction of traffic between two processes of a group.
struct Route {
  std::vector<int> group;
  int from;
  int to;

  auto operator<=>(const Route&) const = default;
};

/// Connects the group of these processes, unless that has been done. All of them must make this call.
void connect_group(Cluster& cluster, const Device& device, const std::vector<int>& group);

/// Connects the routes' groups, and sends a byte along each route, because NCCL sets up the path between two
/// members on its first use. Every process must make this call with the same routes.
void connect_routes(Cluster& cluster, const Device& device, const std::set<Route>& routes);

}  // namespace cplab::processes
