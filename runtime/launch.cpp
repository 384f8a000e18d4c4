#include "runtime/launch.hpp"

#include <c10/core/AutogradState.h>
#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <numeric>
#include <system_error>
#include <thread>

#include "runtime/machine.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "runtime/threads/hub.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

void prepare_thread(const Rank& rank, const LaunchOptions& options) {
  if (options.pin) {
    const std::vector<int>& usable = usable_cores();
    std::vector<int> cores(options.threads_per_rank);
    size_t next = rank.world.rank() * cores.size();
    for (int& core : cores) core = usable[next++ % usable.size()];
    pin_this_thread(cores);
  }
  // Backward passes block in collectives, so they must stay on their rank's thread.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  // The first iteration runs here, and the others on this rank's worker threads.
  parallel_for(options.threads_per_rank, 1, [&](Range /*unused*/) { exchange_meter(rank.memory); });
}

/// Returns the exception if it was the machine's failure rather than the rank's.
std::exception_ptr run_rank(const Rank& rank, const LaunchOptions& options,
                            const std::function<void(const Rank&)>& body, RankOutcome& outcome) {
  const auto fail = [&](RankStatus status, const std::exception& error) {
    outcome.status = status;
    outcome.message = message_of(error);
  };
  try {
    prepare_thread(rank, options);
    body(rank);
  } catch (const MachineError&) {
    return std::current_exception();
  } catch (const std::bad_alloc&) {
    return std::current_exception();
  } catch (const Hang& error) {
    fail(RankStatus::hang, error);
  } catch (const OverBudget& error) {
    fail(RankStatus::over_budget, error);
  } catch (const std::exception& error) {
    fail(RankStatus::error, error);
  }
  outcome.peak_bytes = rank.memory->peak_bytes();
  outcome.log = *rank.log;
  return nullptr;
}

}  // namespace

std::vector<RankOutcome> launch(const std::vector<int>& world_ranks, const LaunchOptions& options,
                                const std::function<void(const Rank&)>& body) {
  check_range("the number of thread ranks", std::ssize(world_ranks), 1, limits::kThreadRanks);

  const ThreadCount per_rank(options.threads_per_rank);
  threads::Hub hub(world_ranks, std::chrono::duration<double>(options.timeout_seconds));
  std::vector<RankOutcome> outcomes(world_ranks.size());
  std::vector<std::exception_ptr> machine_errors(world_ranks.size());
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < world_ranks.size(); ++i) {
      try {
        threads.emplace_back([&, i] {
          const auto log = std::make_shared<CallLog>();
          const Rank rank{Group(hub.connect(), log, {"world", world_ranks}, world_ranks[i]),
                          std::make_shared<MemoryMeter>(options.memory_budget), log};
          outcomes[i].rank = world_ranks[i];
          machine_errors[i] = run_rank(rank, options, body, outcomes[i]);
          hub.leave();
        });
      } catch (const std::system_error& error) {
        machine_errors[i] = std::make_exception_ptr(MachineError(
            fmt::format("cannot start a thread for each of {} ranks: {}", world_ranks.size(), error.what())));
        hub.leave();
      }
    }
  }
  for (const std::exception_ptr& error : machine_errors) {
    if (error) std::rethrow_exception(error);
  }
  return outcomes;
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
