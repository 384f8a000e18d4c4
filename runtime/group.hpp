#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/transport.hpp"

namespace cplab {

/// A communication call that has been started. Do not touch its tensors until `wait` returns.
class [[nodiscard]] Work {
 public:
  Work() = default;
  explicit Work(std::function<void()> finish) : finish_(std::move(finish)) {}

  /// Blocks until the call has finished, or throws Hang if it never can. A second wait does nothing.
  void wait();

 private:
  std::function<void()> finish_;
};

/// One rank's handle on a set of ranks, like a PyTorch process group. It is cheap to copy. Every call is
/// asynchronous, is logged, and takes contiguous tensors.
class Group {
 public:
  Group(std::shared_ptr<Transport> transport, std::shared_ptr<CallLog> log, Membership membership,
        int world_rank);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(members().size()); }
  const std::vector<int>& members() const { return membership_->ranks; }

  /// Returns the group of these world ranks, which must include the caller. This needs no communication.
  Group subgroup(std::string name, std::vector<int> world_ranks) const;

  /// A function that starts a call in the transport's place. It may pass the call on to `transport`.
  using Interceptor = std::function<std::function<void()>(Call call, Transport& transport)>;

  /// Returns a copy of this group whose calls, and those of its subgroups, go to `interceptor`.
  Group intercepted(Interceptor interceptor) const;

  /// Starts all of the sends and receives together, so that their order cannot cause a deadlock.
  Work exchange(std::vector<Message> sends, std::vector<Message> receives) const;

  /// Fills `gathered`, of shape [size, ...shape of part], with every rank's `part` in rank order.
  Work all_gather(const at::Tensor& gathered, const at::Tensor& part) const;

  /// Gives rank r the sum of every rank's parts[r]. `parts` has the shape [size, ...shape of sum].
  Work reduce_scatter(const at::Tensor& sum, const at::Tensor& parts) const;

  /// Sends sent[p] to each peer p, and receives received[p] from it. The tensors may have any sizes.
  Work all_to_all(const std::vector<at::Tensor>& received, const std::vector<at::Tensor>& sent) const;

  /// These replace `values` by their sum, or their maximum, over the ranks. Every rank gets identical bits.
  Work all_reduce(const at::Tensor& values) const;
  Work all_reduce_max(const at::Tensor& values) const;

  void barrier() const;

 private:
  Work start(Operation operation, std::vector<Message> sends, std::vector<Message> receives) const;

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<CallLog> log_;
  std::shared_ptr<const Membership> membership_;
  int rank_;
};

}  // namespace cplab
