#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/transport.hpp"

namespace cplab {

/// A call in flight. Its tensors must be left alone until `wait` returns.
class [[nodiscard]] Work {
 public:
  Work() = default;
  explicit Work(std::function<void()> finish) : finish_(std::move(finish)) {}

  /// Throws Hang rather than wait for ever. Waiting again does nothing.
  void wait();

 private:
  std::function<void()> finish_;
};

/// One rank's handle on a set of ranks; cheap to copy. Every call is asynchronous and logged, and takes
/// contiguous tensors.
class Group {
 public:
  Group(std::shared_ptr<Transport> transport, std::shared_ptr<CallLog> log, Membership membership,
        int world_rank);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(members().size()); }
  const std::vector<int>& members() const { return membership_->ranks; }

  /// The group of these world ranks, which include the caller. Making it takes no communication.
  Group subgroup(std::string name, std::vector<int> world_ranks) const;

  /// Starts a call in a transport's place, and may hand it on to that one.
  using Interceptor = std::function<std::function<void()>(Call call, Transport& transport)>;

  /// The same group with its calls, and its subgroups', going to `interceptor`.
  Group intercepted(Interceptor interceptor) const;

  /// Sends and receives started together, so that their order cannot deadlock.
  Work exchange(std::vector<Message> sends, std::vector<Message> receives) const;

  /// gathered: [size, ...part's shape].
  Work all_gather(const at::Tensor& gathered, const at::Tensor& part) const;

  /// parts: [size, ...sum's shape]. Rank r gets the sum of everyone's parts[r].
  Work reduce_scatter(const at::Tensor& sum, const at::Tensor& parts) const;

  /// One tensor per peer each way, of any sizes.
  Work all_to_all(const std::vector<at::Tensor>& received, const std::vector<at::Tensor>& sent) const;

  /// In place. Every rank gets the same bits.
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
