#include "runtime/threads/collectives.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/device.hpp"

namespace cplab::threads {
namespace {

using Calls = std::vector<Call>;

void copy_bytes(const at::Tensor& target, const at::Tensor& source) {
  if (source.numel() == 0) return;
  if (source.is_cpu()) {
    std::memcpy(target.data_ptr(), source.data_ptr(), source.nbytes());
  } else {
    target.detach().flatten().copy_(source.detach().flatten());
  }
}

at::Tensor input(const Call& call) {
  return call.sends.front().data.detach().flatten();
}

at::Tensor output(const Call& call) {
  return call.receives.front().data.detach().flatten();
}

/// Fills the output of rank `to`. Sums run in rank order, so results do not depend on timing.
void deliver(const Calls& calls, int64_t to) {
  for (int64_t from = 0; from < std::ssize(calls); ++from) {
    if (calls[to].operation == Operation::all_to_all) {
      copy_bytes(calls[to].receives[from].data, calls[from].sends[to].data);
      continue;
    }
    const at::Tensor source = input(calls[from]);
    const at::Tensor target = output(calls[to]);
    if (calls[to].operation == Operation::all_gather) {
      copy_bytes(target.narrow(0, from * source.numel(), source.numel()), source);
    } else if (const at::Tensor part = source.narrow(0, to * target.numel(), target.numel()); from == 0) {
      copy_bytes(target, part);
    } else {
      target.add_(part);
    }
  }
}

void reduce_everywhere(const Calls& calls) {
  at::Tensor total = output(calls.front());
  for (size_t from = 1; from < calls.size(); ++from) {
    if (calls[from].operation == Operation::all_reduce) {
      total.add_(input(calls[from]));
    } else {
      at::maximum_out(total, total, input(calls[from]));
    }
  }
  for (size_t to = 1; to < calls.size(); ++to) copy_bytes(output(calls[to]), total);
}

/// A task must stay out of any stretch that a rank is timing.
Task in_turn(const at::Tensor& data, Task task) {
  if (data.is_cpu()) {
    return [task = std::move(task)] {
      const std::shared_lock turn(cpu_turn());
      task();
    };
  }
  return [task = std::move(task)] {
    const std::scoped_lock turn(gpu_turn());
    task();
  };
}

}  // namespace

bool fits(const at::Tensor& sent, const at::Tensor& received) {
  return sent.numel() == received.numel() && sent.dtype() == received.dtype() &&
         sent.device() == received.device();
}

Task copy_task(const at::Tensor& target, const at::Tensor& source) {
  return in_turn(source, [target, source] { copy_bytes(target, source); });
}

bool agree(const Call& one, const Call& other) {
  if (one.operation != other.operation) return false;
  if (one.operation == Operation::barrier) return true;
  if (one.operation != Operation::all_to_all) return fits(one.sends.front().data, other.sends.front().data);
  return fits(one.sends[other.caller].data, other.receives[one.caller].data) &&
         fits(other.sends[one.caller].data, one.receives[other.caller].data);
}

bool agree(const Calls& calls) {
  // Only an all-to-all has sizes for each pair.
  const size_t compared = calls.front().operation == Operation::all_to_all ? calls.size() : 1;
  for (size_t one = 0; one < compared; ++one) {
    for (size_t other = one; other < calls.size(); ++other) {
      if (!agree(calls[one], calls[other])) return false;
    }
  }
  return true;
}

std::vector<Task> collective_tasks(Calls calls) {
  const auto shared = std::make_shared<const Calls>(std::move(calls));
  const Operation operation = shared->front().operation;
  if (operation == Operation::barrier) return {[] {}};
  const at::Tensor& data = shared->front().sends.front().data;
  if (operation == Operation::all_reduce || operation == Operation::all_reduce_max) {
    return {in_turn(data, [shared] { reduce_everywhere(*shared); })};
  }
  std::vector<Task> tasks;
  for (int64_t to = 0; to < std::ssize(*shared); ++to)
    tasks.push_back(in_turn(data, [shared, to] { deliver(*shared, to); }));
  return tasks;
}

}  // namespace cplab::threads
