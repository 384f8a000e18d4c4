#include "runtime/processes/connection.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/serialization.hpp"

namespace cplab::processes {

/// One rank's next call, as far as it concerns one other.
struct Offer {
  int64_t spawn_id = 0;
  std::string call;  ///< The operation and the group. Empty from a rank that has left.
  std::string gives;
  std::string takes;
  std::string description;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Offer, spawn_id, call, gives, takes, description)

namespace {

bool is_pairwise(const Call& call) {
  return call.operation == Operation::exchange || call.operation == Operation::all_to_all;
}

std::string sizes_for(const std::vector<Message>& messages, int peer) {
  std::string text;
  for (const Message& message : messages) {
    if (message.peer == peer)
      text += fmt::format("{} {} ", message.data.numel(), message.data.dtype().name());
  }
  return text;
}

/// To each member that the call concerns, which may be the caller too.
std::map<int, Offer> offers_for(const Call& call, int64_t spawn_id) {
  const Offer common{
      .spawn_id = spawn_id,
      .call = fmt::format("{} {} {}", name_of(call.operation), call.group->name, call.group->ranks),
      .description = call.record().describe()};
  std::map<int, Offer> offers;
  for (int member = 0; member < std::ssize(call.group->ranks); ++member) {
    Offer offer = common;
    offer.gives = sizes_for(call.sends, is_pairwise(call) ? member : call.caller);
    offer.takes = is_pairwise(call) ? sizes_for(call.receives, member) : offer.gives;
    if (!is_pairwise(call) || !offer.gives.empty() || !offer.takes.empty()) offers[member] = offer;
  }
  return offers;
}

Stall refusal_of(const Offer& ours, const Offer& theirs, int64_t number, int peer) {
  return {ours.description, number, peer, theirs.call.empty() ? Stall::Peer::ended : Stall::Peer::disagrees,
          theirs.description};
}

Hang hang_in(const std::string& activity, const Stall& stall) {
  return {
      fmt::format("{}: rank {} {}", activity, stall.peer,
                  stall.peer_call.empty() ? "has ended without it"
                                          : fmt::format("is in {}, which does not match", stall.peer_call)),
      stall};
}

at::Tensor flat(const Message& message) {
  return message.data.detach().flatten();
}

/// What a rank sends to itself never reaches the wire.
void copy_to_self(const Call& call) {
  if (!is_pairwise(call) && call.group->ranks.size() > 1) return;
  auto target = call.receives.begin();
  for (const Message& source : call.sends) {
    if (source.peer != call.caller) continue;
    target = std::ranges::find(target, call.receives.end(), call.caller, &Message::peer);
    if (!target->data.is_same(source.data)) flat(*target).copy_(flat(source));
    ++target;
  }
}

}  // namespace

std::function<void()> Connection::start(Call call) {
  const std::string description = call.record().describe();
  const auto flight = std::make_shared<Flight>(Flight{.activity = "waiting in " + description});
  ++calls_;
  if (!refusal_) {
    cluster_->watchdog().note_call(description);
    const Watchdog::Waiting waiting(cluster_->watchdog(), flight->activity, cluster_->timeout_seconds());
    flight->transfer = dispatch(call, prechecked_ ? std::vector<int>{} : negotiate(call));
    flights_.push_back(flight);
  }
  if (refusal_) return [activity = flight->activity, stall = *refusal_] { throw hang_in(activity, stall); };
  return [this, flight, call = std::move(call)] {
    copy_to_self(call);
    land(*flight);
    flights_.remove(flight);
  };
}

std::vector<int> Connection::negotiate(const Call& call) {
  Router& router = cluster_->router();
  const std::map<int, Offer> offers = offers_for(call, spawn_id_);
  for (const auto& [member, offer] : offers) {
    if (member != call.caller) router.send(process_of(call, member), Topic::offer, serialize(offer));
  }
  std::vector<int> refusers;
  for (const auto& [member, offer] : offers) {
    Offer theirs = member == call.caller ? offer : Offer{};
    while (theirs.spawn_id != spawn_id_)
      theirs = deserialize(router.await(process_of(call, member), Topic::offer)).get<Offer>();
    if (theirs.call == offer.call && theirs.gives == offer.takes && theirs.takes == offer.gives) continue;
    refusers.push_back(member);
    if (!refusal_) refusal_ = refusal_of(offer, theirs, calls_, call.group->ranks[member]);
    // A collective is off for all, and other members may be waiting for this rank to leave.
    if (!is_pairwise(call)) break;
  }
  return refusers;
}

std::unique_ptr<Transfer> Connection::dispatch(const Call& call, const std::vector<int>& refusers) {
  std::vector<int> processes;
  for (const int rank : call.group->ranks) processes.push_back(process_of_.at(rank));
  if (is_pairwise(call)) {
    // A peer that has agreed starts its half whatever the others say, so this rank must too.
    const auto routed = [&](const std::vector<Message>& messages) {
      std::vector<Message> kept;
      for (const Message& message : messages) {
        if (message.peer != call.caller && message.data.numel() > 0 &&
            std::ranges::count(refusers, message.peer) == 0)
          kept.push_back({process_of(call, message.peer), flat(message)});
      }
      return kept;
    };
    return exchange(processes, routed(call.sends), routed(call.receives));
  }
  if (!refusers.empty() || processes.size() == 1) return nullptr;
  if (call.operation == Operation::barrier)
    return cluster_->wire().collective(call.operation, processes, {}, {});
  if (call.sends.front().data.numel() == 0) return nullptr;
  return cluster_->wire().collective(call.operation, processes, flat(call.receives.front()),
                                     flat(call.sends.front()));
}

std::unique_ptr<Transfer> Connection::exchange(const std::vector<int>& group,
                                               const std::vector<Message>& sends,
                                               const std::vector<Message>& receives) {
  if (sends.empty() && receives.empty()) return nullptr;
  Wire& wire = cluster_->wire();
  // Both ends of a transfer choose alike. During a spawn only a collective connects a group, and two ranks
  // make their common calls in the same order.
  if (wire.is_connected(group)) return wire.exchange(group, sends, receives);
  for (const Message& message : sends) detours_.insert({group, cluster_->rank(), message.peer});
  return wire.exchange(world_, sends, receives);
}

void Connection::land(Flight& flight) {
  if (!flight.transfer) return;
  const Watchdog::Waiting waiting(cluster_->watchdog(), flight.activity, cluster_->timeout_seconds());
  const std::unique_ptr<Transfer> transfer = std::move(flight.transfer);
  // In a timed step the host runs ahead of its GPU, as a framework's does.
  prechecked_ && transfer->is_queued() ? transfer->finish() : transfer->complete();
}

void Connection::leave() {
  for (const auto& [rank, process] : process_of_) {
    if (!prechecked_ && process != cluster_->rank())
      cluster_->router().send(process, Topic::offer, serialize(Offer{.spawn_id = spawn_id_}));
  }
  for (const std::shared_ptr<Flight>& flight : std::exchange(flights_, {})) land(*flight);
  cluster_->wire().check();
}

}  // namespace cplab::processes
