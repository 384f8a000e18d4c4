#include "bench/heat.hpp"

#include <utility>

#include "bench/google_benchmark.hpp"

namespace cplab::bench {
namespace {

/// A step shorter than this is run once before each sample, since the other rows have left the caches cold.
constexpr double kWarmUpBelowSeconds = 0.05;

}  // namespace

void Heat::take_turn(size_t index, benchmark::State& state) {
  Measurement& measurement = *rows_[index];
  const Row& row = measurement.row;
  Entry& entry = entries_[index];
  LaunchOptions options = options_->launch;
  options.pin = true;

  if (!std::exchange(entry.rehearsed, true) && measurement.status == Status::ok) {
    if (!make_workload_) make_workload_ = workloads_for(row, options_->seed);
    entry.workload = make_workload_(row);
    measurement.timing = timing_for(row.cp, options);
    measurement.record(entry.workload->rehearse(options));
  }
  if (measurement.status != Status::ok) {
    entry.workload.reset();
    skip_benchmark(state, measurement.reason);
    return;
  }

  options.memory_budget.reset();
  const int64_t iterations = state.max_iterations;
  const std::optional<int64_t> bytes = row.bytes_moved();
  double seconds = 0;
  double copy_seconds = 0;
  while (state.KeepRunningBatch(iterations)) {
    const auto outcomes = launch(row.cp, options, [&](const Rank& rank) {
      const auto step = [&] { entry.workload->step(rank.world); };
      if (entry.step_seconds < kWarmUpBelowSeconds) step();
      const double own = time_steps(rank, measurement.timing, iterations, step);
      const double copying = bytes ? time_copies(rank, measurement.timing, iterations, *bytes) : 0;
      if (rank.world.rank() == 0) std::tie(seconds, copy_seconds) = std::pair(own, copying);
    });
    if (const RankOutcome& cause = root_cause(outcomes); cause.status != RankStatus::ok) {
      measurement.fail(Status::failed, cause.message);
      skip_benchmark(state, measurement.reason);
      return;
    }
    state.SetIterationTime(seconds);
  }
  entry.step_seconds = seconds / static_cast<double>(iterations);

  state.SetItemsProcessed(iterations * row.tokens());
  state.counters["peak_bytes"] = static_cast<double>(measurement.peak_bytes.value_or(0));
  state.counters["sent_bytes"] = static_cast<double>(measurement.sent_bytes.value_or(0));
  if (bytes) state.counters[kCopyCounter] = copy_seconds / static_cast<double>(iterations);
}

void Heat::finish() {
  entries_.clear();
  make_workload_ = nullptr;
  release_cached_memory();
}

}  // namespace cplab::bench
