#pragma once

#include <functional>
#include <vector>

#include "runtime/transport.hpp"

/// These functions carry out each operation when all of its tensors are in one address space.
namespace cplab::threads {

using Task = std::function<void()>;

/// Whether a send can fill a receive.
bool fits(const at::Tensor& sent, const at::Tensor& received);

Task copy_task(const at::Tensor& target, const at::Tensor& source);

/// These return whether the calls are sides of one collective. The second takes every member's call, in the
/// group's order.
bool agree(const Call& one, const Call& other);
bool agree(const std::vector<Call>& calls);

/// Splits a collective whose `calls` agree into tasks that may run concurrently. The tasks allocate nothing,
/// so the memory meters are not affected by which rank runs them.
std::vector<Task> collective_tasks(std::vector<Call> calls);

}  // namespace cplab::threads
