#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/call_log.hpp"
#include "runtime/stall.hpp"

namespace cplab {

/// The name and the members of a group. Two groups are equal when both fields are.
struct Membership {
  std::string name;
  std::vector<int> ranks;  ///< World ranks.
};

/// A contiguous tensor on its way to or from `peer`, an index into the group.
struct Message {
  int peer;
  at::Tensor data;
};

/// One rank's side of one operation. An exchange or all-to-all has a message per transfer; the other
/// collectives have one send (their input) and one receive (their output), both with the caller as peer. A
/// barrier has neither.
struct Call {
  Operation operation;
  std::shared_ptr<const Membership> group;
  int caller;  ///< The calling rank's index in the group.
  std::vector<Message> sends;
  std::vector<Message> receives;

  CallRecord record() const;
};

/// One rank's connection to the others.
///
/// Calls are matched in order within a group, and a send finishes only once it has been received, so
/// that buffering hides no hang. Ranks that disagree on an operation, a size or a dtype never match.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Starts `call` and returns a function that waits for it. The transport owns the call's tensors until that
  /// function returns.
  virtual std::function<void()> start(Call call) = 0;
};

}  // namespace cplab
