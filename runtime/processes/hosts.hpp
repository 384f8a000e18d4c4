#pragma once

#include <optional>
#include <string>
#include <vector>

/// What the processes of a job have been given on their hosts, and whether that is enough.
namespace cplab::processes {

struct Gpu {
  std::string uuid;  ///< Each MIG instance has its own.
  int visible;       ///< How many GPUs the process can see, including this one.
};

struct Process {
  std::string host;
  std::string machine;
  std::vector<int> cores;  ///< The cores that the process may run on.
  int capacity;            ///< How many threads it can run at once.
  std::optional<Gpu> gpu;
};

/// Whether every process can have this many cores to itself.
bool have_cores_for(const std::vector<Process>& processes, int threads_per_rank);

/// Whether the processes have GPUs, and one of them has too few cores to keep its GPU busy.
bool gpu_ranks_lack_cores(const std::vector<Process>& processes);

/// Throws a MachineError that names the ranks if two of them have the same GPU.
void require_separate_gpus(const std::vector<Process>& processes);

/// Returns a note for each thing about the job's GPUs and cores that may slow it down or make NCCL fail.
std::vector<std::string> gpu_warnings(const std::vector<Process>& processes);

}  // namespace cplab::processes
