#pragma once

#include <list>
#include <map>

#include "runtime/processes/cluster.hpp"
#include "runtime/processes/subgroups.hpp"
#include "runtime/processes/wire.hpp"

namespace cplab::processes {

/// The transport of this process's rank during one `spawn`.
///
/// MPI and NCCL cannot recover from a call that some rank never makes, or makes with other sizes. So before
/// each call, the ranks send each other an offer through the mailbox, which describes the call that they are
/// about to make. The wire carries only the calls on which both sides agree. When a rank has thrown, returned
/// or gone to another call, the others get a Hang at once, and the library can still be used for the next
/// spawn.
///
/// The price is that starting a call waits for the peers to start it, and that two ranks must each make their
/// half of an exchange in a single call. Under SpawnOptions::prechecked no offers are sent.
class Connection final : public Transport {
 public:
  /// `process_of` maps each world rank to the process that runs it. `world` lists those processes in the
  /// order of their connected group, which carries the exchanges of any subgroup that is not connected yet.
  Connection(Cluster& cluster, int64_t spawn_id, std::map<int, int> process_of, std::vector<int> world,
             bool prechecked)
      : cluster_(&cluster),
        spawn_id_(spawn_id),
        process_of_(std::move(process_of)),
        world_(std::move(world)),
        prechecked_(prechecked) {}

  std::function<void()> start(Call call) override;

  /// Tells the other ranks that this one will make no more calls, and waits for its calls that are in flight.
  void leave();

  /// Returns the transfers that this rank has sent on the world's group, because their own was not connected.
  const std::set<Route>& detours() const { return detours_; }

 private:
  struct Flight {
    std::string activity;
    std::unique_ptr<Transfer> transfer;
  };

  int process_of(const Call& call, int member) const { return process_of_.at(call.group->ranks[member]); }

  /// Returns the members that refuse the call, and leaves the first reason in `refusal_`.
  std::vector<int> negotiate(const Call& call);
  std::unique_ptr<Transfer> dispatch(const Call& call, const std::vector<int>& refusers);
  std::unique_ptr<Transfer> exchange(const std::vector<int>& group, const std::vector<Message>& sends,
                                     const std::vector<Message>& receives);
  void land(Flight& flight);

  Cluster* cluster_;
  int64_t spawn_id_;
  std::map<int, int> process_of_;
  std::vector<int> world_;
  bool prechecked_;
  std::set<Route> detours_;
  int64_t calls_ = 0;
  std::optional<Stall> refusal_;  // After one, no call of this rank can finish.
  std::list<std::shared_ptr<Flight>> flights_;
};

}  // namespace cplab::processes
