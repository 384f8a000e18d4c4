#pragma once

#include <memory>
#include <vector>

#include "runtime/transport.hpp"

namespace cplab::processes {

/// Tensors in flight. It keeps them alive.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Also moves it along, if its library needs that.
  virtual bool is_done() = 0;

  /// Whether `finish` may come before it is done, and then has the device's queue wait rather than the host.
  virtual bool is_queued() const { return false; }

  virtual void finish() {}
};

/// The library that moves tensors between processes. Neither MPI nor NCCL can take back a call, so a wire is
/// only given those that every party makes, in the same order. Its failures are MachineErrors.
class Wire {
 public:
  virtual ~Wire() = default;

  /// The peers are other processes, and no tensor is empty.
  virtual std::unique_ptr<Transfer> exchange(const std::vector<Message>& sends,
                                             const std::vector<Message>& receives) = 0;

  /// A gather, a reduction or a barrier among `processes`, which may block while they first form a group. The
  /// tensors are flat and not empty. They are one and the same for an all-reduce, and undefined for a
  /// barrier.
  virtual std::unique_ptr<Transfer> collective(Operation operation, const std::vector<int>& processes,
                                               const at::Tensor& output, const at::Tensor& input) = 0;

  /// Throws if a queued transfer has failed since it was finished.
  virtual void check() {}

  virtual void close() {}
};

}  // namespace cplab::processes
