#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/threads/collectives.hpp"
#include "runtime/transport.hpp"

namespace cplab::threads {

/// Where the ranks of the `threads` transport meet.
///
/// Once both sides of a transfer have been started, whichever waits first does the copying, so a rank
/// that is still computing finds its messages delivered. The hub knows who is blocked: the moment that
/// every live rank is, all their waits throw Hang. A rank that throws just stops being live, so the
/// others get exactly as far as they can, and each one's own error is kept. A wait that passes its
/// deadline is therefore never a deadlock, but a slow machine: a MachineError.
class Hub {
 public:
  Hub(const std::vector<int>& world_ranks, std::chrono::duration<double> timeout);

  /// The transport of one rank. It must not outlive the hub.
  std::shared_ptr<Transport> connect();

  /// Says that one rank will make no more calls.
  void leave();

 private:
  class Connection;
  struct GroupState;
  struct Job;

  /// A started call, finished once `unfinished` transfers or collectives are.
  struct Pending {
    int world_rank;
    int64_t number;  ///< Among its rank's calls, from 1.
    CallRecord record;
    const GroupState* group;
    size_t unfinished;
    std::deque<std::shared_ptr<Job>> matched;
  };

  /// A message that waits for its other side.
  struct Half {
    at::Tensor data;
    int64_t collectives_before;
    std::shared_ptr<Pending> pending;
  };

  struct Link {
    std::deque<Half> sends;
    std::deque<Half> receives;
  };

  struct Rendezvous {
    std::vector<Call> calls;
    std::vector<std::shared_ptr<Pending>> arrived;
  };

  struct GroupState {
    std::vector<int> members;                   ///< World ranks.
    std::vector<int64_t> collectives_started;   ///< By each member.
    std::map<int64_t, Rendezvous> collectives;  ///< By their number in the group's order.
    std::map<std::pair<int, int>, Link> links;  ///< By sender and receiver.
  };

  struct RankState {
    int64_t calls = 0;
    const Pending* awaited = nullptr;  ///< While it is blocked.
    std::optional<Stall> stall;        ///< If it was blocked in a deadlock.
    std::condition_variable wake;
  };

  std::shared_ptr<Pending> start(Call call);
  void start_exchange(GroupState& group, const Call& call, const std::shared_ptr<Pending>& pending);
  void start_collective(GroupState& group, Call call, const std::shared_ptr<Pending>& pending);
  void match(Link& link);
  void schedule(std::vector<Task> tasks, const std::vector<std::shared_ptr<Pending>>& parties);
  void wait(Pending& pending);
  bool run_a_task(Pending& pending, std::unique_lock<std::mutex>& lock);
  void wake(int world_rank);
  void declare_deadlock();

  /// Why a blocked rank's call cannot finish. `theirs` is the peer's side of it, if it has started one.
  Stall explain(const Pending& own) const;
  Stall stall_on(const Pending& own, int peer, const Pending* theirs) const;
  std::vector<Stall> stalls_of_exchange(const Pending& own, const std::vector<int>& members) const;
  std::vector<Stall> stalls_of_collective(const Pending& own, const std::vector<int>& members) const;

  std::chrono::duration<double> timeout_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::vector<int>>, GroupState> groups_;
  std::map<int, RankState> ranks_;
  size_t running_;  ///< Ranks that are neither blocked nor gone.
};

}  // namespace cplab::threads
