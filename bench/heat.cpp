#include "bench/heat.hpp"

#include <fmt/format.h>

#include <utility>

#include "bench/google_benchmark.hpp"
#include "runtime/placement.hpp"
#include "runtime/processes/cluster.hpp"
#include "runtime/trace.hpp"

namespace cplab::bench {
namespace {

/// A step shorter than this is run once before each sample, since the other rows have left the caches cold.
constexpr double kWarmUpBelowSeconds = 0.05;

}  // namespace

LaunchOptions launch_options(const Row& row, const BenchOptions& options) {
  LaunchOptions launch = options.launch;
  launch.pin = true;
  launch.full_gpu_is_over_budget = true;
  launch.copies_with_tp = row.tp;
  return launch;
}

void Heat::rehearse(Entry& entry, Measurement& measurement, const LaunchOptions& options) {
  const Row& row = measurement.row;
  if (!make_workload_) make_workload_ = workloads_for(row, options_->seed);
  entry.workload = make_workload_(row);
  measurement.timing = timing_for(row.cp, options);
  if (options.cluster != nullptr) measurement.groups = cp_groups(options.cluster->size(), row.tp, row.cp);
  measurement.record(entry.workload->rehearse(options));
}

void Heat::take_turn(size_t index, benchmark::State& state) {
  Measurement& measurement = *rows_[index];
  const Row& row = measurement.row;
  Entry& entry = entries_[index];
  const LaunchOptions options = launch_options(row, *options_);
  const int64_t iterations = state.max_iterations;
  const std::string name = row.name();
  if (options.cluster != nullptr)
    options.cluster->meet(
        fmt::format("{} of {} with seed {}", counted(iterations, "step"), name, options_->seed));

  if (!std::exchange(entry.rehearsed, true) && measurement.status == Status::ok)
    rehearse(entry, measurement, options);
  if (measurement.status != Status::ok) {
    // NCCL allocates outside the cache, which a row that has filled the GPU would leave it no room to do.
    if (std::exchange(entry.workload, nullptr)) options.device->release_memory();
    skip_benchmark(state, measurement.reason);
    return;
  }

  const std::optional<int64_t> bytes = row.bytes_moved();
  double seconds = 0;
  while (state.KeepRunningBatch(iterations)) {
    const Readings readings = take_readings(row.cp, options, [&](const Rank& rank) {
      const auto step = [&] {
        const Trace trace(name.c_str());
        entry.workload->step(rank);
      };
      if (entry.step_seconds < kWarmUpBelowSeconds) step();
      std::vector own{time_steps(rank, measurement.timing, iterations, step)};
      if (bytes) own.push_back(time_copies(rank, measurement.timing, iterations, *bytes));
      return own;
    });
    if (readings.failure) {
      measurement.fail(Status::failed, *readings.failure);
      skip_benchmark(state, measurement.reason);
      return;
    }
    seconds = readings.slowest(0);
    measurement.unreported.push_back({iterations, readings});
    state.SetIterationTime(seconds);
  }
  entry.step_seconds = seconds / static_cast<double>(iterations);

  state.SetItemsProcessed(iterations * row.tokens());
  state.counters["peak_bytes"] = static_cast<double>(measurement.peak_bytes.value_or(0));
  state.counters["sent_bytes"] = static_cast<double>(measurement.sent_bytes.value_or(0));
}

void Heat::finish() {
  entries_.clear();
  make_workload_ = nullptr;
  options_->launch.device->release_memory();
}

}  // namespace cplab::bench
