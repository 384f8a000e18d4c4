#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/group.hpp"
#include "runtime/memory.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab {

/// What the code of one rank is handed.
struct Rank {
  Group world;     ///< All the ranks that were launched, or one copy of them.
  Group everyone;  ///< In a rehearsed launch, the ranks of all copies; otherwise `world`.
  size_t index;    ///< Its place among the launch's outcomes.
  const Device* device;
  std::shared_ptr<MemoryMeter> memory;
  std::shared_ptr<CallLog> log;
  Cluster* cluster;

  /// Waits for the work that is queued on its device, under the cluster's deadline: a transfer may be among
  /// it.
  void synchronise() const;
};

/// How a rank ended. A later enumerator outranks an earlier one as the cause of a failure: a rank's own
/// error explains the others' hang, and not the other way round.
enum class RankStatus { ok, hang, error, over_budget };
inline Names names_of(RankStatus /*tag*/) {
  return {"ok", "hang", "error", "over_budget"};
}

struct RankOutcome {
  int rank = 0;
  RankStatus status = RankStatus::ok;
  std::string message;
  int64_t peak_bytes = 0;
  double seconds = 0;  ///< By the wall clock.
  CallLog log;
  std::optional<Stall> stall;  ///< Of a hang.
};

/// Runs `body` once for each of `world_ranks`, each on its own thread, and returns when all have ended.
/// What a rank throws becomes its outcome, except a MachineError, which is rethrown.
///
/// With a cluster, all its processes make this call together, each runs at most one rank, and each gets all
/// the outcomes, copy after copy. Anything else that ranks find comes together through parts.hpp. With a
/// `solo_rank` there is one outcome.
std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

/// The same for ranks 0 to count - 1.
std::vector<RankOutcome> spawn(int count, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

/// The first of the ranks whose status best explains the launch.
const RankOutcome& root_cause(const std::vector<RankOutcome>& outcomes);

}  // namespace cplab
