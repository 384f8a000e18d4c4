#include "runtime/spawn.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/parallel.hpp"
#include "runtime/processes/spawn.hpp"
#include "runtime/solo/spawn.hpp"
#include "runtime/threads/spawn.hpp"

namespace cplab {

std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body) {
  const ThreadCount per_rank(options.threads_per_rank);
  if (options.solo_rank) return {solo::spawn(world_ranks, options, body)};
  return options.cluster == nullptr ? threads::spawn(world_ranks, options, body)
                                    : processes::spawn(world_ranks, options, body);
}

std::vector<RankOutcome> spawn(int count, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return spawn(ranks, options, body);
}

const RankOutcome& root_cause(const std::vector<RankOutcome>& outcomes) {
  return *std::ranges::max_element(outcomes, {}, &RankOutcome::status);
}

}  // namespace cplab
