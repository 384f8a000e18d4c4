#include "runtime/processes/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "runtime/processes/roll_call.hpp"
#include "support/error.hpp"

namespace cplab::processes {
namespace {

/// The rank's own thread spins while it waits, and so does NCCL's proxy thread. The watchdogs mostly sleep.
constexpr int kBusyThreadsOfGpuRank = 2;

/// Returns the ranks that share their cores with more threads than those can run.
std::vector<int> ranks_short_of_cores(const std::vector<Process>& processes, int threads_per_rank) {
  std::map<std::pair<std::string, std::vector<int>>, int> wanted;
  for (const Process& process : processes) wanted[{process.machine, process.cores}] += threads_per_rank;
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(processes); ++rank) {
    const Process& process = processes[rank];
    if (wanted[{process.machine, process.cores}] > process.capacity) ranks.push_back(rank);
  }
  return ranks;
}

/// Returns the ranks that see only their own GPU, although another rank runs on their host.
std::vector<int> ranks_blind_to_peers(const std::vector<Process>& processes) {
  std::map<std::string, int> per_machine;
  for (const Process& process : processes) ++per_machine[process.machine];
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(processes); ++rank) {
    const Process& process = processes[rank];
    if (process.gpu && process.gpu->visible == 1 && per_machine[process.machine] > 1) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

bool have_cores_for(const std::vector<Process>& processes, int threads_per_rank) {
  return ranks_short_of_cores(processes, threads_per_rank).empty();
}

bool gpu_ranks_lack_cores(const std::vector<Process>& processes) {
  return processes.front().gpu && !have_cores_for(processes, kBusyThreadsOfGpuRank);
}

void require_separate_gpus(const std::vector<Process>& processes) {
  std::map<std::pair<std::string, std::string>, std::vector<int>> users;
  for (int rank = 0; rank < std::ssize(processes); ++rank) {
    const Process& process = processes[rank];
    if (process.gpu) users[{process.machine, process.gpu->uuid}].push_back(rank);
  }
  for (const auto& [gpu, ranks] : users) {
    if (ranks.size() == 1) continue;
    throw MachineError(fmt::format(
        "{} have the same GPU, {} on {}, and NCCL needs one for each rank.\n"
        "Start one process for each GPU, and check CUDA_VISIBLE_DEVICES. To run several ranks on one GPU, "
        "use --transport threads --device cuda, without a launcher.",
        name_ranks(ranks), gpu.second, processes[ranks.front()].host));
  }
}

std::vector<std::string> gpu_warnings(const std::vector<Process>& processes) {
  std::vector<std::string> warnings;
  if (const std::vector<int> ranks = ranks_blind_to_peers(processes); !ranks.empty()) {
    warnings.push_back(fmt::format(
        "{} can see only one GPU, on a host with other ranks. If NCCL then fails with \"invalid device "
        "ordinal\", show each process all of its host's GPUs: give srun --tres-bind=gres/gpu:none, or "
        "--gpus-per-node in place of --gpus-per-task.",
        name_ranks(ranks)));
  }
  if (gpu_ranks_lack_cores(processes)) {
    warnings.push_back(fmt::format(
        "a GPU rank needs at least {} CPUs, for its own thread and NCCL's, and there are fewer for {}. Times "
        "may be too long. Give srun --cpus-per-task 8, or mpirun --bind-to none.",
        kBusyThreadsOfGpuRank, name_ranks(ranks_short_of_cores(processes, kBusyThreadsOfGpuRank))));
  }
  return warnings;
}

}  // namespace cplab::processes
