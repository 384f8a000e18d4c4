#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cplab {

/// The cores that this process may run on, with every physical core before any second hardware thread.
const std::vector<int>& usable_cores();

/// Gives up all but the first `count` of them. Call it before any other thread starts.
void keep_to_cores(int count);

/// How many threads can run at once: the usable cores, or fewer under a container's CPU quota.
int parallel_capacity();

/// Confines the calling thread, and the threads that it starts later, to `cores`.
void pin_this_thread(const std::vector<int>& cores);

/// Bytes that can still be allocated, within the container's limit if there is one.
int64_t free_memory_bytes();

/// Throws an InputError that names the limit if `what` needs more than is `free`.
void require_free_memory(const std::string& what, double bytes, const std::string& remedy,
                         double free = static_cast<double>(free_memory_bytes()));

std::string cpu_name();
std::string host_name();

/// The same for all processes that share this kernel's cores and memory, whatever their containers are named.
std::string machine_id();

/// Processor time that the calling thread has used.
double thread_cpu_seconds();

double wall_seconds();

}  // namespace cplab
