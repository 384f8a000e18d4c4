#include "runtime/launch.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/parallel.hpp"
#include "runtime/processes/launch.hpp"
#include "runtime/solo/launch.hpp"
#include "runtime/threads/launch.hpp"

namespace cplab {

std::vector<RankOutcome> launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body) {
  const ThreadCount per_rank(options.threads_per_rank);
  if (options.solo_rank) return {solo::launch(world_ranks, options, body)};
  return options.cluster == nullptr ? threads::launch(world_ranks, options, body)
                                    : processes::launch(world_ranks, options, body);
}

std::vector<RankOutcome> launch(int count, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return launch(ranks, options, body);
}

const RankOutcome& root_cause(const std::vector<RankOutcome>& outcomes) {
  return *std::ranges::max_element(outcomes, {}, &RankOutcome::status);
}

}  // namespace cplab
