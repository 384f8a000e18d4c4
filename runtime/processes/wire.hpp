#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "runtime/transport.hpp"

namespace cplab::processes {

/// A transfer that has been started. It keeps its tensors alive.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Returns whether the transfer has completed. With MPI, calling this also makes it progress.
  virtual bool is_done() = 0;

  /// Whether `finish` may be called before the transfer is done. If so, it makes the device's stream wait,
  /// and not the host.
  virtual bool is_queued() const { return false; }

  virtual void finish() {}

  /// Blocks the host until the transfer is done, and finishes it.
  void complete() {
    while (!is_done()) std::this_thread::yield();
    finish();
  }
};

/// The library that moves tensors between processes. Neither MPI nor NCCL can take back a call, so a wire is
/// only given those that every party makes, in the same order. Its failures are MachineErrors.
class Wire {
 public:
  virtual ~Wire() = default;

  /// Whether the group of these `processes` can carry an exchange. Any collective among them connects it.
  virtual bool is_connected(const std::vector<int>& processes) const = 0;

  /// Starts these sends and receives on the connected group of `processes`, not all of which need take part.
  /// A message's peer is the number of another of those processes in the job. No tensor may be empty.
  virtual std::unique_ptr<Transfer> exchange(const std::vector<int>& processes,
                                             const std::vector<Message>& sends,
                                             const std::vector<Message>& receives) = 0;

  /// Starts a gather, a reduction or a barrier among `processes`. It may block the first time, while they
  /// form a group. The tensors are flat and not empty. For an all-reduce `output` and `input` are one tensor,
  /// and for a barrier they are undefined.
  virtual std::unique_ptr<Transfer> collective(Operation operation, const std::vector<int>& processes,
                                               const at::Tensor& output, const at::Tensor& input) = 0;

  /// Throws if a queued transfer has failed since it was finished.
  virtual void check() {}

  virtual void close() {}
};

}  // namespace cplab::processes
