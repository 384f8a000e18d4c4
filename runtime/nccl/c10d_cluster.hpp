#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "runtime/nccl/attendance.hpp"
#include "runtime/processes/cluster.hpp"
#include "runtime/processes/launcher.hpp"

/// The part of the `nccl` transport that needs no GPU. It works on any of PyTorch's process groups.
namespace cplab::nccl {

using StorePointer = c10::intrusive_ptr<c10d::Store>;

/// Makes this process's handle on the group of `processes`, among which it is number `rank`. The group has
/// `store` to itself.
using GroupMaker = std::function<c10::intrusive_ptr<c10d::Backend>(const StorePointer& store, int rank,
                                                                   const std::vector<int>& processes)>;

struct ProcessGroups {
  c10::Device device;
  GroupMaker make;
  Json environment;
  std::optional<processes::Gpu> gpu;
};

/// Finds the job's other processes through a TCPStore, which afterwards also serves as the mailbox.
std::unique_ptr<Cluster> join_through_store(const processes::Launcher& launcher, const ProcessGroups& groups,
                                            double timeout_seconds);

std::unique_ptr<processes::Mailbox> make_mailbox(int rank, Attendance attendance, double timeout_seconds);
std::shared_ptr<processes::Wire> make_wire(int rank, const ProcessGroups& groups, StorePointer store);

inline std::chrono::milliseconds as_milliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace cplab::nccl
