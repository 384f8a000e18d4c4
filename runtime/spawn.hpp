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

/// Everything that the code of one rank needs: its groups, its device, its memory meter and its call log.
struct Rank {
  Group world;     ///< All of the spawned ranks or, if there are several copies of them, this rank's copy.
  Group everyone;  ///< The ranks of all copies under SpawnOptions::prechecked, and otherwise `world`.
  size_t index;    ///< This rank's index in the outcomes that `spawn` returns.
  const Device* device;
  std::shared_ptr<MemoryMeter> memory;
  std::shared_ptr<CallLog> log;
  Cluster* cluster;

  /// Waits for the work that is enqueued on the rank's device. That work may include a transfer, so the
  /// cluster's timeout applies.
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
  double seconds = 0;  ///< How long the rank ran, in wall-clock time.
  CallLog log;
  std::optional<Stall> stall;  ///< If the rank hung, this says in which call and why.
};

/// Runs `body` once for each of `world_ranks`, each on its own thread, and returns when all have ended.
/// What a rank throws becomes its outcome, except a MachineError, which is rethrown.
///
/// With a cluster, all of its processes must make this call together. Each process runs at most one rank and
/// gets the outcomes of all ranks, one copy after another. Use Parts (parts.hpp) to collect any other
/// results. With a `solo_rank` there is only one outcome.
std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

/// Runs `body` once for each of the ranks 0 to count - 1.
std::vector<RankOutcome> spawn(int count, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body);

/// Returns the outcome that best explains a failure, which is the first one with the highest RankStatus.
const RankOutcome& root_cause(const std::vector<RankOutcome>& outcomes);

}  // namespace cplab
