#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#include <unistd.h>

#include "runtime/cuda/identity.hpp"
#include "runtime/nccl/backstop.hpp"
#include "runtime/nccl/c10d_cluster.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

std::string nccl_version() {
  int version = 0;
  if (ncclGetVersion(&version) != ncclSuccess) throw MachineError("NCCL does not give its version.");
  return fmt::format("{}.{}.{}", version / 10'000, version / 100 % 100, version % 100);
}

Json nccl_settings() {
  std::map<std::string, std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with("NCCL_") || text.starts_with("TORCH_NCCL_") ||
        text.starts_with("CUDA_DEVICE_MAX_CONNECTIONS="))
      settings.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return settings;
}

}  // namespace

std::unique_ptr<Cluster> join_nccl(double timeout_seconds) {
  const auto launcher = processes::find_launcher();
  const Device& gpu = cuda_device(launcher ? launcher->local_rank : 0);
  if (!launcher) {
    throw InputError("--transport nccl needs a launcher, and no variable of torchrun, mpirun or srun is set.",
                     "Start it like: torchrun --nproc-per-node 8 --no-python cplab bench --transport nccl");
  }
  nccl::set_backstop_variables(timeout_seconds);

  const auto make = [=, &gpu](const nccl::StorePointer& store, int rank, const std::vector<int>& processes) {
    const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
    options->timeout = nccl::as_milliseconds(nccl::backstop_seconds(timeout_seconds));
    options->global_ranks_in_group.assign(processes.begin(), processes.end());
    options->group_name = fmt::format("{}", fmt::join(processes, ","));
    auto group =
        c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, static_cast<int>(processes.size()), options);
    group->setBoundDeviceId(gpu.torch());
    return group;
  };
  const Json environment{{"nccl", nccl_version()}, {"nccl_settings", nccl_settings()}};
  return nccl::join_through_store(*launcher, {gpu.torch(), make, environment, identify_gpu(gpu)},
                                  timeout_seconds);
}

}  // namespace cplab
