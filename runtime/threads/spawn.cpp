#include "runtime/threads/spawn.hpp"

#include <fmt/format.h>

#include <system_error>

#include "runtime/rank_thread.hpp"
#include "runtime/threads/hub.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/machine.hpp"

namespace cplab::threads {

std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body) {
  check_range("the number of thread ranks", std::ssize(world_ranks), 1, limits::kThreadRanks);

  Hub hub(world_ranks, std::chrono::duration<double>(options.timeout_seconds));
  std::vector<RankOutcome> outcomes(world_ranks.size());
  std::vector<std::exception_ptr> machine_errors(world_ranks.size());
  {
    RankThreads threads(*options.device);
    for (size_t i = 0; i < world_ranks.size(); ++i) {
      try {
        threads.start([&, i] {
          const auto log = std::make_shared<CallLog>();
          const Group world(hub.connect(), log, {"world", world_ranks}, world_ranks[i]);
          machine_errors[i] =
              run_rank(make_rank(world, log, i, options), world.rank(), options, body, outcomes[i]);
          hub.leave();
        });
      } catch (const std::system_error& error) {
        machine_errors[i] = std::make_exception_ptr(
            MachineError(fmt::format("cannot start a thread for each of {} ranks: {}.{}", world_ranks.size(),
                                     error.what(), free_memory().limit_sentence())));
        hub.leave();
      }
    }
  }
  for (const std::exception_ptr& error : machine_errors) {
    if (error) std::rethrow_exception(error);
  }
  return outcomes;
}

}  // namespace cplab::threads
