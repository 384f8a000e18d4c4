// What the hub tells each blocked rank of a deadlock.
#include <algorithm>

#include "runtime/threads/hub.hpp"

namespace cplab::threads {

Stall Hub::stall_on(const Pending& own, int peer, const Pending* theirs) const {
  Stall stall{.call = own.record.describe(), .number = own.number, .peer = peer};
  const Pending* instead = theirs != nullptr ? theirs : ranks_.at(peer).awaited;
  if (instead == nullptr) return stall;
  stall.because = theirs != nullptr ? Stall::Peer::disagrees : Stall::Peer::is_elsewhere;
  stall.peer_call = instead->record.describe();
  return stall;
}

/// A peer that has posted the other half of a transfer is the one to name: the two halves do not fit.
std::vector<Stall> Hub::stalls_of_exchange(const Pending& own, const std::vector<int>& members) const {
  std::vector<Stall> stalls;
  const auto add = [&](const std::deque<Half>& ours, const std::deque<Half>& theirs, int peer) {
    if (std::ranges::none_of(ours, [&](const Half& half) { return half.pending.get() == &own; })) return;
    stalls.push_back(stall_on(own, members[peer], theirs.empty() ? nullptr : theirs.front().pending.get()));
  };
  for (const auto& [ends, link] : own.group->links) {
    if (members[ends.first] == own.world_rank) add(link.sends, link.receives, ends.second);
    if (members[ends.second] == own.world_rank) add(link.receives, link.sends, ends.first);
  }
  return stalls;
}

std::vector<Stall> Hub::stalls_of_collective(const Pending& own, const std::vector<int>& members) const {
  std::vector<Stall> stalls;
  const auto caller = std::ranges::find(members, own.world_rank) - members.begin();
  for (const auto& entry : own.group->collectives) {
    const auto& [calls, arrived] = entry.second;
    if (std::ranges::none_of(arrived, [&](const auto& pending) { return pending.get() == &own; })) continue;
    for (const auto& theirs : arrived) {
      const auto member = std::ranges::find(members, theirs->world_rank) - members.begin();
      if (!agree(calls[caller], calls[member]))
        stalls.push_back(stall_on(own, members[member], theirs.get()));
    }
    for (size_t member = 0; member < calls.size(); ++member) {
      if (calls[member].group == nullptr) stalls.push_back(stall_on(own, members[member], nullptr));
    }
  }
  return stalls;
}

Stall Hub::explain(const Pending& own) const {
  const std::vector<Stall> stalls = own.record.operation == Operation::exchange
                                        ? stalls_of_exchange(own, own.group->members)
                                        : stalls_of_collective(own, own.group->members);
  // Without any, two other members disagree.
  if (stalls.empty()) return {own.record.describe(), own.number, own.world_rank, Stall::Peer::is_elsewhere};
  return std::ranges::min(stalls, {},
                          [](const Stall& stall) { return std::pair(stall.because, stall.peer); });
}

}  // namespace cplab::threads
