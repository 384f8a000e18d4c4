#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cplab {

/// The cores that this process may run on, with every physical core before any second hardware thread.
const std::vector<int>& usable_cores();

/// Restricts this process to the first `count` of its usable cores. Call it before any other thread starts.
void keep_to_cores(int count);

/// How many threads can run at once: the usable cores, or fewer under a container's CPU quota.
int parallel_capacity();

/// Confines the calling thread, and the threads that it starts later, to `cores`.
void pin_this_thread(const std::vector<int>& cores);

/// How much more memory this process can have, and what sets that bound.
struct FreeMemory {
  int64_t bytes;
  std::string limit;  ///< Such as "ulimit -v". It is empty when the machine's own memory is the bound.
  int64_t limit_bytes = 0;

  /// A sentence that names the limit and its size, with a space before it. It is empty if there is no limit.
  std::string limit_sentence() const;
};

/// Finds the tightest of the machine's available memory, the limits of this process's control groups (a
/// container's or a Slurm job's), `ulimit -v` and `ulimit -d`. A ulimit applies to each process apart, so
/// when the answer is for several `processes` on this host, it counts once for each of them. /proc and /sys
/// are read under `root`.
FreeMemory free_memory(int processes = 1, const std::string& root = "/");
int64_t free_memory_bytes(int processes = 1);

/// Throws an InputError that names the limit if `what` needs more `bytes` than are `free`.
void require_free_memory(const std::string& what, double bytes, const std::string& remedy,
                         double free = static_cast<double>(free_memory_bytes()));

std::string cpu_name();
std::string host_name();

/// Returns an id that is equal for all processes that share this kernel's cores and memory, whatever their
/// containers are named.
std::string machine_id();

/// Processor time that the calling thread has used.
double thread_cpu_seconds();

/// How long the calling thread has been ready to run but without a core. This is 0 if the kernel does not
/// count it.
double thread_queued_seconds();

double wall_seconds();

}  // namespace cplab
