#include "runtime/rank_thread.hpp"

#include <c10/core/AutogradState.h>
#include <c10/core/thread_pool.h>

#include <deque>

#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "runtime/processes/cluster.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

/// Never destroyed, like the device that they use.
std::deque<c10::ThreadPool>& lasting_threads() {
  static auto* const threads = new std::deque<c10::ThreadPool>;
  return *threads;
}

void prepare_thread(const Rank& rank, int local_rank, const SpawnOptions& options) {
  // A GPU's rank only queues work, beside its libraries' own threads, which would inherit the pinning.
  if (options.pin && rank.device->is_cpu()) {
    const std::vector<int>& usable = usable_cores();
    std::vector<int> cores(options.threads_per_rank);
    size_t next = options.share_cores ? 0 : local_rank * cores.size();
    for (int& core : cores) core = usable[next++ % usable.size()];
    pin_this_thread(cores);
  }
  rank.device->prepare_thread();
  // Backward passes block in collectives, so they must stay on their rank's thread.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  // The first iteration runs here, and the others on this rank's worker threads.
  parallel_for(options.threads_per_rank, 1, [&](Range /*unused*/) { exchange_meter(rank.memory); });
}

/// Passing the budget on a GPU comes to light only here, and outranks whatever the rank went on to do.
void run_within_budget(const Rank& rank, const std::function<void(const Rank&)>& body) {
  try {
    body(rank);
    rank.synchronise();
  } catch (const c10::OutOfMemoryError&) {
    rank.memory->check();
    throw;
  } catch (const Hang&) {
    rank.memory->check();
    throw;
  }
  rank.memory->check();
}

}  // namespace

Rank make_rank(const Group& world, std::shared_ptr<CallLog> log, size_t index, const SpawnOptions& options) {
  return {.world = world,
          .everyone = world,
          .index = index,
          .device = options.device,
          .memory = std::make_shared<MemoryMeter>(options.memory_budget, !options.device->is_cpu()),
          .log = std::move(log),
          .cluster = options.cluster};
}

void Rank::synchronise() const {
  std::optional<processes::Watchdog::Waiting> waiting;
  if (cluster != nullptr && !log->calls.empty()) {
    waiting.emplace(cluster->watchdog(), "waiting for its GPU to get past " + log->calls.back().describe(),
                    cluster->timeout_seconds());
  }
  device->synchronise();
}

void RankThreads::start(std::function<void()> work) {
  if (!lasting_) return static_cast<void>(fresh_.emplace_back(std::move(work)));
  if (lasting_threads().size() == borrowed_) lasting_threads().emplace_back(1);
  lasting_threads()[borrowed_++].run(std::move(work));
}

RankThreads::~RankThreads() {
  for (size_t i = 0; i < borrowed_; ++i) lasting_threads()[i].waitWorkComplete();
}

std::exception_ptr run_rank(const Rank& rank, int local_rank, const SpawnOptions& options,
                            const std::function<void(const Rank&)>& body, RankOutcome& outcome) {
  const auto fail = [&](RankStatus status, const std::exception& error) {
    outcome.status = status;
    outcome.message = message_of(error);
  };
  outcome.rank = rank.world.members()[rank.world.rank()];
  const Trace trace(("rank " + std::to_string(outcome.rank)).c_str());
  const double start = wall_seconds();
  try {
    prepare_thread(rank, local_rank, options);
    run_within_budget(rank, body);
  } catch (const MachineError&) {
    return std::current_exception();
  } catch (const std::bad_alloc&) {
    return std::current_exception();
  } catch (const c10::AcceleratorError&) {  // After one of these, every CUDA call fails.
    return std::current_exception();
  } catch (const c10::OutOfMemoryError& error) {
    if (!options.full_gpu_is_over_budget) return std::current_exception();
    fail(RankStatus::over_budget, error);
  } catch (const Hang& error) {
    fail(RankStatus::hang, error);
    outcome.stall = error.stall();
  } catch (const OverBudget& error) {
    fail(RankStatus::over_budget, error);
  } catch (const std::exception& error) {
    fail(RankStatus::error, error);
  }
  outcome.seconds = wall_seconds() - start;
  outcome.peak_bytes = rank.memory->peak_bytes();
  outcome.log.calls = rank.log->calls;
  return nullptr;
}

}  // namespace cplab
