#pragma once

#include <list>
#include <map>

#include "runtime/processes/cluster.hpp"
#include "runtime/processes/wire.hpp"

namespace cplab::processes {

/// The transport of this process's rank, for one launch.
///
/// MPI and NCCL cannot recover from a call that some party never makes, or makes with other sizes. So before
/// each call the parties swap offers by post, and the wire carries only what both sides have offered. A rank
/// that has thrown, returned or gone to another call is thus a Hang for the others, at once, and the
/// libraries stay fit for the next launch. The price is that starting a call waits for its peers to start it,
/// and two ranks must make the two halves of an exchange in one call each. A rehearsed launch does without
/// offers.
class Connection final : public Transport {
 public:
  /// `process_of` is by world rank.
  Connection(Cluster& cluster, int64_t spawn_id, std::map<int, int> process_of, bool prechecked)
      : cluster_(&cluster),
        spawn_id_(spawn_id),
        process_of_(std::move(process_of)),
        prechecked_(prechecked) {}

  std::function<void()> start(Call call) override;

  /// Tells the others that this rank will make no more calls, and sees those in flight to their end.
  void leave();

 private:
  struct Flight {
    std::string activity;
    std::unique_ptr<Transfer> transfer;
  };

  int process_of(const Call& call, int member) const { return process_of_.at(call.group->ranks[member]); }

  /// Returns the members that refuse the call, and leaves the first reason in `refusal_`.
  std::vector<int> negotiate(const Call& call);
  std::unique_ptr<Transfer> dispatch(const Call& call, const std::vector<int>& refusers);
  void land(Flight& flight);

  Cluster* cluster_;
  int64_t spawn_id_;
  std::map<int, int> process_of_;
  bool prechecked_;
  int64_t calls_ = 0;
  std::optional<Stall> refusal_;  // After one, no call of this rank can finish.
  std::list<std::shared_ptr<Flight>> flights_;
};

}  // namespace cplab::processes
