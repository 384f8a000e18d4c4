#include "runtime/processes/subgroups.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>

#include "runtime/processes/wire.hpp"

namespace cplab::processes {

void connect_group(Cluster& cluster, const Device& device, const std::vector<int>& group) {
  if (group.size() == 1 || cluster.wire().is_connected(group)) return;
  device.release_memory();  // NCCL cannot use the blocks that PyTorch's allocator has cached.
  cluster.connect(group);
}

void connect_routes(Cluster& cluster, const Device& device, const std::set<Route>& routes) {
  struct Traffic {
    std::vector<Message> sends;
    std::vector<Message> receives;
  };
  const int own = cluster.rank();
  const auto byte = [&] { return at::zeros({1}, at::device(device.torch()).dtype(at::kByte)); };
  std::map<std::vector<int>, Traffic> by_group;
  for (const Route& route : routes) {
    if (std::ranges::count(route.group, own) == 0) continue;
    Traffic& traffic = by_group[route.group];
    if (route.from == own) traffic.sends.push_back({route.to, byte()});
    if (route.to == own) traffic.receives.push_back({route.from, byte()});
  }
  // The map's order is the same on every process, so groups that overlap cannot wait for each other.
  for (const auto& [group, traffic] : by_group) {
    connect_group(cluster, device, group);
    if (traffic.sends.empty() && traffic.receives.empty()) continue;
    const Watchdog::Waiting waiting(cluster.watchdog(), "connecting to its peers in a subgroup",
                                    start_up_seconds(cluster.timeout_seconds()));
    cluster.wire().exchange(group, traffic.sends, traffic.receives)->complete();
  }
}

}  // namespace cplab::processes
