#include "bench/timing.hpp"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <atomic>

#include "runtime/cpu_caches.hpp"
#include "runtime/parts.hpp"
#include "support/machine.hpp"

namespace cplab::bench {
namespace {

/// Returns how much of a gap in a rank's running counts as the loss of its core. Shorter gaps come from
/// interrupts and from waking other ranks, while another program gets a core for a millisecond or more.
double as_lost(double gap_seconds) {
  return gap_seconds >= 0.5e-3 ? gap_seconds : 0;
}

/// Times the stretches in which a CPU rank works, by the wall clock and by its thread's CPU clock at once.
class WorkStopwatch final : public Stopwatch {
 public:
  WorkStopwatch(const Stepping& stepping, bool takes_turns)
      : stepping_(stepping), takes_turns_(takes_turns) {}

  void resume() override {
    if (takes_turns_) turn_.lock();
    // The rank before this one has left its freed blocks in the caches, and this rank's next tensors get
    // them.
    if (takes_turns_ && stepping_.is_cold) flush_freed_blocks();
    cpu_start_ = thread_cpu_seconds();
    wall_start_ = wall_seconds();
  }

  void pause() override {
    const double wall = wall_seconds() - wall_start_;
    const double cpu = thread_cpu_seconds() - cpu_start_;
    if (takes_turns_) turn_.unlock();
    times_.working_seconds += stepping_.timing == Timing::wall ? wall : cpu;
    times_.compute_seconds += cpu;
    times_.lost_seconds += as_lost(wall - cpu);
  }

  double seconds() override { return times_.working_seconds; }
  const StepTimes& times() const { return times_; }

 private:
  Stepping stepping_;
  bool takes_turns_;
  std::unique_lock<std::shared_mutex> turn_{cpu_turn(), std::defer_lock};
  double cpu_start_ = 0;
  double wall_start_ = 0;
  StepTimes times_;
};

void evict(const Rank& rank, const Tensors& inputs) {
  if (!rank.device->is_cpu()) return rank.device->evict_cache();
  const std::shared_lock turn(cpu_turn());
  for (const at::Tensor& input : inputs) {
    if (input.defined()) flush_from_caches(input.data_ptr(), input.nbytes());
  }
  flush_freed_blocks();
}

/// Lets CPU ranks start a step at the same moment, so that none is timed while it waits for another to flush
/// its caches. Threads leave a barrier as slowly as the kernel wakes them, so they then spin until all are
/// awake.
void start_together(const Rank& rank) {
  if (rank.everyone.size() == 1) return;
  rank.everyone.barrier();
  if (rank.cluster != nullptr) return;
  static std::atomic<int> awake = 0;
  static std::atomic<int64_t> starts = 0;
  const int64_t before = starts;
  if (++awake == rank.everyone.size()) {
    awake = 0;
    ++starts;
  }
  while (starts == before) {
  }
}

}  // namespace

Timing timing_for(int ranks, const SpawnOptions& options) {
  if (options.solo_rank) return Timing::compute;
  bool alone = false;
  if (options.cluster != nullptr) {
    alone = !options.device->is_cpu() || options.cluster->has_cores_for(options.threads_per_rank);
  } else {
    alone = options.device->is_cpu() ? ranks * options.threads_per_rank <= parallel_capacity() : ranks == 1;
  }
  return alone ? Timing::wall : Timing::compute;
}

StepTimes time_steps(const Rank& rank, const Stepping& stepping, const Tensors& inputs,
                     const std::function<void()>& step) {
  const bool on_cpu = rank.device->is_cpu();
  const bool by_wall = stepping.timing == Timing::wall;
  WorkStopwatch cpu_work(stepping, !by_wall && rank.cluster == nullptr && !stepping.is_solo);
  const std::unique_ptr<Stopwatch> gpu_work = on_cpu ? nullptr : rank.device->stopwatch(stepping.timing);
  Stopwatch& working = on_cpu ? cpu_work : *gpu_work;
  const std::unique_ptr<Stopwatch> whole = by_wall ? rank.device->stopwatch(Timing::wall) : nullptr;
  double queued_seconds = 0;

  rank.everyone.barrier();
  for (int64_t i = 0; i < stepping.iterations; ++i) {
    if (stepping.is_cold) evict(rank, inputs);
    // A rank can also lose its core while it wakes from a wait, which only the kernel's own count shows.
    const double queued_before = by_wall ? thread_queued_seconds() : 0;
    if (by_wall && on_cpu && stepping.is_cold) start_together(rank);
    const auto detach = c10::make_scope_exit([&] { rank.log->compute_clock = nullptr; });
    rank.log->compute_clock = &working;
    if (whole) whole->resume();
    working.resume();
    step();
    working.pause();
    if (whole) whole->pause();
    if (by_wall) queued_seconds += as_lost(thread_queued_seconds() - queued_before);
  }
  rank.synchronise();

  StepTimes times = cpu_work.times();
  if (!on_cpu) times.working_seconds = times.compute_seconds = working.seconds();
  times.seconds = whole ? whole->seconds() : times.working_seconds;
  times.lost_seconds = std::max(times.lost_seconds, queued_seconds);
  rank.everyone.barrier();  // What a rank does next must not disturb one that is still being timed.
  return times;
}

double Readings::slowest(size_t reading) const {
  double seconds = 0;
  for (const std::vector<double>& rank : by_rank) seconds = std::max(seconds, rank.at(reading));
  return seconds;
}

SpawnOptions for_timing(SpawnOptions options) {
  options.pin = true;
  options.prechecked = true;
  options.memory_budget.reset();
  return options;
}

Readings take_readings(int ranks, const SpawnOptions& options,
                       const std::function<std::vector<double>(const Rank&)>& body) {
  Parts<std::vector<double>> parts;
  SpawnOptions timed = for_timing(options);
  timed.share_cores = options.cluster == nullptr && timing_for(ranks, options) == Timing::compute;
  const auto outcomes = spawn(ranks, timed, [&](const Rank& rank) {
    std::vector<double> own = body(rank);
    parts.of(rank) = std::move(own);
  });
  if (const RankOutcome& cause = root_cause(outcomes); cause.status != RankStatus::ok)
    return {.failure = cause.message};
  return {parts.conclude(options, "the sharing of times", [](const auto& all) { return all; })};
}

}  // namespace cplab::bench
