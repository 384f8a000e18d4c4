// The rules that this keeps to:
// - A process group runs each call on a stream of its own, after what the current stream holds at its start.
// - Work::wait() makes the current stream wait for the call, and does not block the host.
// - So once wait() has returned, a tensor may be written to again or freed: the new work is queued behind the
//   call. But a send or a receive records its stream on the tensor's block, and the caching allocator does
//   not hand such a block out again until the GPU has got past the call. A host that runs ahead therefore
//   reserves a new block for every hop, unless it keeps its buffers and reuses them.
// - Sends and receives progress together only within one coalesced group, on a communicator that all of its
//   members have already used.
// - NCCL tunes sends for a communicator as a whole. If any member is on another host, even the sends within a
//   host get the network's few channels and small chunks. So each group of ranks has its own communicator.
#include "runtime/processes/wire.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <map>

#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "runtime/nccl/c10d_cluster.hpp"
#include "support/error.hpp"

namespace cplab::nccl {
namespace {

/// A failure here is the network's or a peer's, and never the rank's own.
template <class Use>
auto reaching_peers(const Use& use) {
  try {
    return use();
  } catch (const std::exception& error) {
    throw MachineError(message_of(error));
  }
}

int number_among(const std::vector<int>& processes, int process) {
  return static_cast<int>(std::ranges::find(processes, process) - processes.begin());
}

class GroupTransfer final : public processes::Transfer {
 public:
  GroupTransfer(c10::intrusive_ptr<c10d::Work> work, std::vector<at::Tensor> tensors, bool is_queued)
      : work_(std::move(work)), tensors_(std::move(tensors)), is_queued_(is_queued) {}

  bool is_done() override {
    return reaching_peers([&] { return work_->isCompleted(); });
  }

  bool is_queued() const override { return is_queued_; }

  void finish() override {
    reaching_peers([&] {
      work_->wait();
      if (const std::exception_ptr error = work_->exception()) std::rethrow_exception(error);
    });
  }

 private:
  c10::intrusive_ptr<c10d::Work> work_;
  std::vector<at::Tensor> tensors_;
  bool is_queued_;
};

class GroupWire final : public processes::Wire {
 public:
  GroupWire(int rank, ProcessGroups groups, StorePointer store)
      : rank_(rank), maker_(std::move(groups)), store_(std::move(store)) {}

  bool is_connected(const std::vector<int>& processes) const override { return groups_.contains(processes); }

  std::unique_ptr<processes::Transfer> exchange(const std::vector<int>& processes,
                                                const std::vector<Message>& sends,
                                                const std::vector<Message>& receives) override {
    return reaching_peers([&] {
      c10d::Backend& group = *groups_.at(processes);
      std::vector<at::Tensor> tensors;
      group.startCoalescing();
      for (const auto* messages : {&sends, &receives}) {
        for (const auto& [peer, data] : *messages) {
          std::vector one{tensors.emplace_back(data)};
          const int member = number_among(processes, peer);
          messages == &sends ? group.send(one, member, /*tag=*/0) : group.recv(one, member, /*tag=*/0);
        }
      }
      return std::make_unique<GroupTransfer>(group.endCoalescing(), tensors, !maker_.device.is_cpu());
    });
  }

  std::unique_ptr<processes::Transfer> collective(Operation operation, const std::vector<int>& processes,
                                                  const at::Tensor& output,
                                                  const at::Tensor& input) override {
    const bool is_barrier = operation == Operation::barrier;
    const Unmetered unmetered;
    return reaching_peers([&] {
      c10d::Backend& group = group_of(processes);
      std::vector tensors{is_barrier ? at::zeros({1}, maker_.device) : output};
      c10::intrusive_ptr<c10d::Work> work;
      if (operation == Operation::all_gather || operation == Operation::reduce_scatter) {
        tensors.push_back(input);
        work = operation == Operation::all_gather ? group._allgather_base(tensors[0], tensors[1])
                                                  : group._reduce_scatter_base(tensors[0], tensors[1]);
      } else {
        work = group.allreduce(
            tensors,
            {.reduceOp = operation == Operation::all_reduce_max ? c10d::ReduceOp::MAX : c10d::ReduceOp::SUM});
      }
      return std::make_unique<GroupTransfer>(work, tensors, !is_barrier && !maker_.device.is_cpu());
    });
  }

  void check() override {
    for (const auto& [processes, group] : groups_) {
      if (group->getError() != c10d::ErrorType::SUCCESS)
        throw MachineError(
            fmt::format("a call among {} failed or timed out.", processes::name_ranks(processes)));
    }
  }

  /// Shuts the groups down in the map's order, which is the same on every process.
  void close() override {
    for (const auto& entry : groups_) entry.second->shutdown();
    groups_.clear();
  }

 private:
  c10d::Backend& group_of(const std::vector<int>& processes) {
    if (const auto known = groups_.find(processes); known != groups_.end()) return *known->second;
    const int own = number_among(processes, rank_);
    const auto store =
        c10::make_intrusive<c10d::PrefixStore>(fmt::format("group/{}", fmt::join(processes, ",")), store_);
    return *groups_.emplace(processes, maker_.make(store, own, processes)).first->second;
  }

  int rank_;
  ProcessGroups maker_;
  StorePointer store_;
  std::map<std::vector<int>, c10::intrusive_ptr<c10d::Backend>> groups_;
};

}  // namespace

std::shared_ptr<processes::Wire> make_wire(int rank, const ProcessGroups& groups, StorePointer store) {
  return std::make_shared<GroupWire>(rank, groups, std::move(store));
}

}  // namespace cplab::nccl
