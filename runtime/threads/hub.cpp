#include "runtime/threads/hub.hpp"

#include <fmt/format.h>

#include <utility>

#include "support/error.hpp"

namespace cplab::threads {

/// A matched transfer or collective. Any of its parties may run its tasks.
struct Hub::Job {
  std::vector<Task> unclaimed;
  size_t unfinished;
  std::vector<std::weak_ptr<Pending>> parties;
};

class Hub::Connection final : public Transport {
 public:
  explicit Connection(Hub& hub) : hub_(&hub) {}

  std::function<void()> start(Call call) override {
    return [hub = hub_, pending = hub_->start(std::move(call))] { hub->wait(*pending); };
  }

 private:
  Hub* hub_;
};

Hub::Hub(const std::vector<int>& world_ranks, std::chrono::duration<double> timeout)
    : timeout_(timeout), running_(world_ranks.size()) {
  for (const int rank : world_ranks) ranks_[rank];
}

std::shared_ptr<Transport> Hub::connect() {
  return std::make_shared<Connection>(*this);
}

void Hub::leave() {
  const std::scoped_lock lock(mutex_);
  if (--running_ == 0) declare_deadlock();
}

std::shared_ptr<Hub::Pending> Hub::start(Call call) {
  const int world_rank = call.group->ranks[call.caller];
  auto pending = std::make_shared<Pending>(Pending{.world_rank = world_rank, .record = call.record()});
  const std::scoped_lock lock(mutex_);
  GroupState& group = groups_[{call.group->name, call.group->ranks}];
  if (group.members.empty()) {
    group.members = call.group->ranks;
    group.collectives_started.resize(group.members.size());
  }
  pending->number = ++ranks_.at(world_rank).calls;
  pending->group = &group;
  if (call.operation == Operation::exchange) {
    start_exchange(group, call, pending);
  } else {
    start_collective(group, std::move(call), pending);
  }
  return pending;
}

void Hub::start_exchange(GroupState& group, const Call& call, const std::shared_ptr<Pending>& pending) {
  pending->unfinished = call.sends.size() + call.receives.size();
  const int64_t collectives_before = group.collectives_started[call.caller];
  for (const Message& message : call.sends) {
    Link& link = group.links[{call.caller, message.peer}];
    link.sends.push_back({message.data, collectives_before, pending});
    match(link);
  }
  for (const Message& message : call.receives) {
    Link& link = group.links[{message.peer, call.caller}];
    link.receives.push_back({message.data, collectives_before, pending});
    match(link);
  }
}

void Hub::start_collective(GroupState& group, Call call, const std::shared_ptr<Pending>& pending) {
  pending->unfinished = 1;
  const size_t size = group.collectives_started.size();
  const int caller = call.caller;
  const int64_t number = group.collectives_started[caller]++;
  Rendezvous& rendezvous = group.collectives[number];
  rendezvous.calls.resize(size);
  rendezvous.calls[caller] = std::move(call);
  rendezvous.arrived.push_back(pending);
  if (rendezvous.arrived.size() < size || !agree(rendezvous.calls)) return;
  schedule(collective_tasks(std::move(rendezvous.calls)), rendezvous.arrived);
  group.collectives.erase(number);
}

void Hub::match(Link& link) {
  if (link.sends.empty() || link.receives.empty()) return;
  const Half& send = link.sends.front();
  const Half& receive = link.receives.front();
  // A pair that disagrees stays at the head of its queues, and blocks whatever comes after it.
  if (send.collectives_before != receive.collectives_before || !fits(send.data, receive.data)) return;
  schedule({copy_task(receive.data, send.data)}, {send.pending, receive.pending});
  link.sends.pop_front();
  link.receives.pop_front();
}

void Hub::schedule(std::vector<Task> tasks, const std::vector<std::shared_ptr<Pending>>& parties) {
  const size_t count = tasks.size();
  const auto job = std::make_shared<Job>(Job{std::move(tasks), count, {parties.begin(), parties.end()}});
  for (const auto& party : parties) {
    party->matched.push_back(job);
    wake(party->world_rank);
  }
}

void Hub::wait(Pending& pending) {
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  std::unique_lock lock(mutex_);
  RankState& self = ranks_.at(pending.world_rank);
  while (pending.unfinished > 0) {
    if (run_a_task(pending, lock)) continue;
    if (self.stall)
      throw Hang(fmt::format("waiting in {}: no rank can go on", pending.record.describe()), *self.stall);
    self.awaited = &pending;
    if (--running_ == 0) declare_deadlock();
    if (!self.wake.wait_until(lock, deadline, [&] { return self.awaited == nullptr; })) {
      wake(pending.world_rank);
      throw MachineError(
          fmt::format("rank {} waited {} s in {} for a rank that is still computing. Raise --timeout.",
                      pending.world_rank, timeout_.count(), pending.record.describe()));
    }
  }
}

bool Hub::run_a_task(Pending& pending, std::unique_lock<std::mutex>& lock) {
  while (!pending.matched.empty() && pending.matched.front()->unclaimed.empty()) pending.matched.pop_front();
  if (pending.matched.empty()) return false;

  const std::shared_ptr<Job> job = pending.matched.front();
  Task task = std::move(job->unclaimed.back());
  job->unclaimed.pop_back();
  lock.unlock();
  std::exchange(task, nullptr)();  // Lets go of the tensors before their owners hear that it is done.
  lock.lock();

  if (--job->unfinished > 0) return true;
  for (const auto& weak : job->parties) {
    if (const auto party = weak.lock(); party && --party->unfinished == 0) wake(party->world_rank);
  }
  return true;
}

void Hub::wake(int world_rank) {
  RankState& rank = ranks_.at(world_rank);
  if (std::exchange(rank.awaited, nullptr) == nullptr) return;
  ++running_;
  rank.wake.notify_one();
}

void Hub::declare_deadlock() {
  for (auto& entry : ranks_) {
    if (RankState& rank = entry.second; rank.awaited != nullptr) rank.stall = explain(*rank.awaited);
  }
  for (const auto& entry : ranks_) wake(entry.first);
}

}  // namespace cplab::threads
