#include <fmt/format.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "runtime/message.hpp"
#include "runtime/nccl/c10d_cluster.hpp"
#include "support/error.hpp"

namespace cplab::nccl {
namespace {

processes::Links find_the_others(const processes::Launcher& launcher, const ProcessGroups& groups,
                                 double timeout_seconds) {
  const processes::StoreAddress address = processes::find_store(launcher);
  const double patience = processes::start_up_seconds(timeout_seconds);
  const std::string failure = fmt::format("rank {} cannot reach the other ranks through {}", launcher.rank,
                                          Attendance::describe(address));
  const std::string remedy =
      fmt::format("Check MASTER_ADDR and MASTER_PORT, and that every process has started.{}",
                  address.is_hosted ? " torchrun must be from PyTorch 2.2 or later." : "");
  const processes::Deadline deadline(patience + 5, fmt::format("{}.\n{}", failure, remedy));
  try {
    Attendance attendance(launcher, address, as_milliseconds(patience));
    // The groups have their own connection, so that one which waits for a key does not hold up the mail.
    auto group_store = c10::make_intrusive<c10d::PrefixStore>(attendance.prefix(), attendance.connect());
    return {.rank = launcher.rank,
            .size = launcher.size,
            .mailbox = make_mailbox(launcher.rank, std::move(attendance), timeout_seconds),
            .wire = make_wire(launcher.rank, groups, std::move(group_store)),
            .environment = groups.environment,
            .gpu = groups.gpu};
  } catch (const std::exception& error) {
    throw MachineError(fmt::format("{}: {}.\n{}", failure, message_of(error), remedy));
  }
}

}  // namespace

std::unique_ptr<Cluster> join_through_store(const processes::Launcher& launcher, const ProcessGroups& groups,
                                            double timeout_seconds) {
  processes::Links links = find_the_others(launcher, groups, timeout_seconds);
  links.environment["launcher"] = launcher.name;
  return std::make_unique<Cluster>(std::move(links), timeout_seconds);
}

}  // namespace cplab::nccl
