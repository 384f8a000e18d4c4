#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/group.hpp"
#include "runtime/launch_options.hpp"
#include "runtime/memory.hpp"

namespace cplab {

/// What the code of one rank is handed.
struct Rank {
  Group world;  ///< All the ranks that were launched.
  std::shared_ptr<MemoryMeter> memory;
  std::shared_ptr<CallLog> log;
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
  CallLog log;
};

/// Runs `body` once for each of `world_ranks`, each on its own thread, and returns when all have ended.
/// What a rank throws becomes its outcome, except a MachineError, which is rethrown.
std::vector<RankOutcome> launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body);

/// The same for ranks 0 to count - 1.
std::vector<RankOutcome> launch(int count, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body);

/// The first of the ranks whose status best explains the launch.
const RankOutcome& root_cause(const std::vector<RankOutcome>& outcomes);

}  // namespace cplab
