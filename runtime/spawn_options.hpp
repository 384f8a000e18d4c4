#pragma once

#include <cstdint>
#include <optional>

namespace cplab {

class Cluster;
class Device;
const Device& cpu_device();

struct SpawnOptions {
  const Device* device = &cpu_device();
  /// The processes that the ranks run in. If this is null, the ranks are threads of this process.
  Cluster* cluster = nullptr;

  /// Runs only this rank, and makes up the messages from its peers. Its results are then wrong, but its time
  /// and memory are real.
  std::optional<int> solo_rank;

  int threads_per_rank = 1;
  /// The longest that a thread rank waits in one call. A cluster has its own timeout.
  double timeout_seconds = 600;
  std::optional<int64_t> memory_budget;  ///< The most tensor bytes that each rank may hold.
  bool full_gpu_is_over_budget = false;  ///< If this is false, a full GPU is a failure of the machine.
  bool pin = false;                      ///< Pins each rank to its own cores, as long as there are enough.
  bool share_cores = false;              ///< Makes `pin` put every rank on the first rank's cores.

  /// Fills the cluster by running one copy of the ranks on each CP group that Megatron forms at this TP size.
  std::optional<int> copies_with_tp;

  /// Says that these calls have already run to their end once, so the processes need not agree on each call
  /// before they start it. A rank that throws nevertheless ends the whole job.
  bool prechecked = false;

  /// Returns a copy of these options under which the ranks are threads of this process.
  SpawnOptions on_threads() const {
    SpawnOptions options = *this;
    options.cluster = nullptr;
    return options;
  }
};

}  // namespace cplab
