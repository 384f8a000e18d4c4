#pragma once

#include "runtime/nccl/store_client.hpp"
#include "runtime/processes/launcher.hpp"

namespace cplab::nccl {

/// One process's part in the start and the end of a job, which the processes go through together in the
/// store. torchrun's store outlives a job, and a script under it may run several. So each job's keys have a
/// prefix of their own, and are deleted at the end.
class Attendance {
 public:
  /// Connects to the store, and returns once every process has done so. If that takes longer than `patience`,
  /// or the launcher ends the job first, it throws a MachineError that names the missing ranks.
  Attendance(const processes::Launcher& launcher, const processes::StoreAddress& address,
             std::chrono::milliseconds patience);

  const std::string& prefix() const { return prefix_; }

  /// Makes another connection to the store.
  c10::intrusive_ptr<StoreClient> connect() const;

  /// Names the store for a message.
  static std::string describe(const processes::StoreAddress& address);
  std::string place() const { return describe(address_); }

  /// Waits until every process has made this call, and so has stopped writing to the others' keys.
  void finish();

  /// Every process calls this last. The one that hosts the store waits here for the others.
  void leave();

 private:
  std::string key(std::string_view name) const;
  std::string key_of(int rank) const;
  void arrive_at(const std::string& point);
  void check_in();

  processes::Launcher launcher_;
  processes::StoreAddress address_;
  std::chrono::milliseconds patience_;
  c10::intrusive_ptr<c10d::Store> server_;
  c10::intrusive_ptr<StoreClient> store_;
  std::string prefix_;
};

}  // namespace cplab::nccl
