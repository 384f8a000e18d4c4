#include "cli/engine/ranks.hpp"

#include <fmt/format.h>

#include "bench/limits.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/device.hpp"

namespace cplab::cli {

void Ranks::join(const RankFlags& flags) {
  flags_ = flags;
  const DeviceKind device = flags.device();
  const auto launcher = launcher_if_sound();
  if (flags.in_one_process() && launcher && launcher->size > 1 && launcher->rank == 0) {
    note(fmt::format(
        "{} has started {} processes, and each will do the whole job alone. Add --transport nccl or mpi.",
        launcher->name, launcher->size));
  }
  if (flags.transport == TransportKind::mpi) cluster_ = join_mpi(flags.timeout_seconds);
  if (flags.transport == TransportKind::nccl) cluster_ = join_nccl(flags.timeout_seconds);
  spawn_options.cluster = cluster_.get();
  spawn_options.threads_per_rank = flags.threads_per_rank;
  spawn_options.timeout_seconds = flags.timeout_seconds;
  if (flags.transport == TransportKind::solo) spawn_options.solo_rank = 0;
  if (device == DeviceKind::cuda) spawn_options.device = &cuda_device(launcher ? launcher->local_rank : 0);
}

void Ranks::describe(Report& report) const {
  report.describe({{"seed", flags_.seed.value_or(0)},
                   {"transport", name_of(flags_.transport)},
                   {"device", name_of(flags_.device())},
                   {"threads_per_rank", spawn_options.threads_per_rank},
                   {"hardware", {{"simd", simd::active().name}}}});
  if (flags_.fail_on_skip) report.describe({{"fail_on_skip", true}});
  report.describe(spawn_options.device->describe());
  if (cluster_) {
    cluster_->rendezvous(fmt::format(
        "the start, with --threads-per-rank {} and --memory-limit {}", spawn_options.threads_per_rank,
        spawn_options.memory_budget ? std::to_string(*spawn_options.memory_budget) : "unset"));
    report.describe(cluster_->describe());
  }
  report.describe(bench::measure_links(spawn_options));
}

}  // namespace cplab::cli
