#include "runtime/group.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/trace.hpp"

namespace cplab {

namespace {

int64_t bytes_between_ranks(const std::vector<Message>& messages, int caller) {
  int64_t bytes = 0;
  for (const Message& message : messages) {
    if (message.peer != caller) bytes += static_cast<int64_t>(message.data.nbytes());
  }
  return bytes;
}

class Intercepted final : public Transport {
 public:
  Intercepted(std::shared_ptr<Transport> inner, Group::Interceptor interceptor)
      : inner_(std::move(inner)), interceptor_(std::move(interceptor)) {}

  std::function<void()> start(Call call) override { return interceptor_(std::move(call), *inner_); }

 private:
  std::shared_ptr<Transport> inner_;
  Group::Interceptor interceptor_;
};

}  // namespace

CallRecord Call::record() const {
  const auto& shown = sends.empty() ? receives : sends;
  CallRecord record{operation, group->name,
                    shown.empty() ? std::vector<int64_t>{} : shown.front().data.sizes().vec()};
  const auto size = std::ssize(group->ranks);
  if (operation == Operation::exchange || operation == Operation::all_to_all) {
    record.sent_bytes = bytes_between_ranks(sends, caller);
    record.received_bytes = bytes_between_ranks(receives, caller);
    record.hops = size > 1 ? 1 : 0;
    return record;
  }
  // The others pass one rank's part round a ring at each hop, and an all-reduce goes round twice.
  const bool twice = operation == Operation::all_reduce || operation == Operation::all_reduce_max;
  const int64_t input = sends.empty() ? 0 : static_cast<int64_t>(sends.front().data.nbytes());
  record.hops = (twice ? 2 : 1) * (size - 1);
  record.sent_bytes = record.hops * input / (operation == Operation::all_gather ? 1 : size);
  record.received_bytes = record.sent_bytes;
  return record;
}

void Work::wait() {
  if (finish_) std::exchange(finish_, nullptr)();
}

Group::Group(std::shared_ptr<Transport> transport, std::shared_ptr<CallLog> log, Membership membership,
             int world_rank)
    : transport_(std::move(transport)),
      log_(std::move(log)),
      membership_(std::make_shared<const Membership>(std::move(membership))),
      rank_(static_cast<int>(std::ranges::find(members(), world_rank) - members().begin())) {
  TORCH_CHECK(rank_ < size(), "rank ", world_rank, " is not in its own ", membership_->name, " group");
}

Group Group::subgroup(std::string name, std::vector<int> world_ranks) const {
  return {transport_, log_, {std::move(name), std::move(world_ranks)}, members()[rank_]};
}

Group Group::intercepted(Interceptor interceptor) const {
  Group copy = *this;
  copy.transport_ = std::make_shared<Intercepted>(transport_, std::move(interceptor));
  return copy;
}

Work Group::exchange(std::vector<Message> sends, std::vector<Message> receives) const {
  if (sends.empty() && receives.empty()) return {};
  return start(Operation::exchange, std::move(sends), std::move(receives));
}

Work Group::all_gather(const at::Tensor& gathered, const at::Tensor& part) const {
  TORCH_CHECK(gathered.numel() == part.numel() * size() && gathered.dtype() == part.dtype(), "all_gather of ",
              part.sizes(), " over ", size(), " ranks cannot fill ", gathered.sizes());
  return start(Operation::all_gather, {{rank_, part}}, {{rank_, gathered}});
}

Work Group::reduce_scatter(const at::Tensor& sum, const at::Tensor& parts) const {
  TORCH_CHECK(parts.numel() == sum.numel() * size() && parts.dtype() == sum.dtype(), "reduce_scatter of ",
              parts.sizes(), " over ", size(), " ranks cannot fill ", sum.sizes());
  return start(Operation::reduce_scatter, {{rank_, parts}}, {{rank_, sum}});
}

Work Group::all_to_all(const std::vector<at::Tensor>& received, const std::vector<at::Tensor>& sent) const {
  TORCH_CHECK(std::ssize(received) == size() && std::ssize(sent) == size(), "all_to_all over ", size(),
              " ranks needs as many tensors each way");
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (int peer = 0; peer < size(); ++peer) {
    sends.push_back({peer, sent[peer]});
    receives.push_back({peer, received[peer]});
  }
  return start(Operation::all_to_all, std::move(sends), std::move(receives));
}

Work Group::all_reduce(const at::Tensor& values) const {
  return start(Operation::all_reduce, {{rank_, values}}, {{rank_, values}});
}

Work Group::all_reduce_max(const at::Tensor& values) const {
  return start(Operation::all_reduce_max, {{rank_, values}}, {{rank_, values}});
}

void Group::barrier() const {
  start(Operation::barrier, {}, {}).wait();
}

Work Group::start(Operation operation, std::vector<Message> sends, std::vector<Message> receives) const {
  for (const auto* messages : {&sends, &receives}) {
    for (const Message& message : *messages) {
      TORCH_CHECK(message.peer >= 0 && message.peer < size(), "no peer ", message.peer, " in a group of ",
                  size());
      TORCH_CHECK(message.data.is_contiguous(), name_of(operation), " needs contiguous tensors");
    }
  }
  Call call{operation, membership_, rank_, std::move(sends), std::move(receives)};
  log_->calls.push_back(call.record());
  std::optional<size_t> timed;
  if (log_->clock) {
    timed = log_->times.size();
    log_->times.push_back({.started = log_->clock()});
  }
  // A peer may take a message early. Held until the wait, it counts in a rank's peak the same in every run.
  std::vector<Message> held = call.sends;
  return Work([finish = transport_->start(std::move(call)), held = std::move(held), log = log_, timed] {
    const Trace trace("wait");
    if (timed) log->times[*timed].awaited = log->clock();
    if (log->compute_clock != nullptr) log->compute_clock->pause();
    finish();
    if (log->compute_clock != nullptr) log->compute_clock->resume();
    if (timed) log->times[*timed].finished = log->clock();
  });
}

}  // namespace cplab
