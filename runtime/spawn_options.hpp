#pragma once

#include <cstdint>
#include <optional>

namespace cplab {

class Cluster;
class Device;
const Device& cpu_device();

struct SpawnOptions {
  const Device* device = &cpu_device();
  Cluster* cluster =
      nullptr;  ///< The processes that ranks run in. Without one, ranks are threads of this one.

  /// Run only this one of a launch's ranks, with its peers' messages made up. Its results are then wrong, but
  /// its time and memory are real.
  std::optional<int> solo_rank;

  int threads_per_rank = 1;
  double timeout_seconds = 600;          ///< For any one wait of a thread rank. A cluster has its own.
  std::optional<int64_t> memory_budget;  ///< Bytes for each rank.
  bool full_gpu_is_over_budget = false;  ///< Otherwise it is the machine's failure.
  bool pin = false;                      ///< Give each rank its own cores, as far as they go round.

  /// Fill the cluster: run one copy of the ranks on each CP group of Megatron's grid for this TP size.
  std::optional<int> copies_with_tp;

  /// The same calls have already run to their end, so processes need not agree on each before they start it.
  /// A rank that throws all the same ends the job.
  bool prechecked = false;

  /// The same options for ranks that are threads of this process.
  SpawnOptions on_threads() const {
    SpawnOptions options = *this;
    options.cluster = nullptr;
    return options;
  }
};

}  // namespace cplab
