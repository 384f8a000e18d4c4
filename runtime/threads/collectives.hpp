#pragma once

#include <functional>
#include <vector>

#include "runtime/transport.hpp"

/// What each operation does to its tensors when all of them are in one address space.
namespace cplab::threads {

using Task = std::function<void()>;

/// Whether a send can fill a receive.
bool fits(const at::Tensor& sent, const at::Tensor& received);

Task copy_task(const at::Tensor& target, const at::Tensor& source);

/// Whether two members' calls, or those of all of a group's in order, are sides of the same collective.
bool agree(const Call& one, const Call& other);
bool agree(const std::vector<Call>& calls);

/// The work of a collective on which the `calls` agree, as tasks that may run at the same time. They
/// allocate nothing, so it does not matter to the meters which rank runs them.
std::vector<Task> collective_tasks(std::vector<Call> calls);

}  // namespace cplab::threads
