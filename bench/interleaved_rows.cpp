#include "bench/interleaved_rows.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "bench/google_benchmark.hpp"
#include "bench/limits.hpp"
#include "bench/operator.hpp"
#include "runtime/placement.hpp"
#include "runtime/processes/cluster.hpp"
#include "runtime/trace.hpp"
#include "step/random.hpp"

namespace cplab::bench {
namespace {

/// A step shorter than this is run once before each sample, since the other rows have displaced its code.
constexpr double kWarmUpBelowSeconds = 0.05;

/// Returns how long the machine's limits allow for the row's steps on this rank, by its bytes and by its
/// FLOPs. Either is 0 if the operator does not count them.
std::pair<double, double> time_limits(const Row& row, const Rank& rank, const Stepping& stepping) {
  const std::optional<int64_t> bytes = row.op->bytes_moved(row);
  const double copy_seconds = bytes ? time_copies(rank, stepping, *bytes) : 0;
  const std::optional<double> flops = row.op->flops(row);
  if (!flops) return {copy_seconds, 0};
  // The CPU kernels compute in float32 whatever the dtype.
  const double each = rank.device->is_cpu() ? seconds_per_flop(rank, stepping, at::kFloat, 512)
                                            : seconds_per_flop(rank, stepping, scalar_type(row.dtype), 4096);
  return {copy_seconds, each * *flops / row.cp * static_cast<double>(stepping.iterations)};
}

/// Adds what the GPUs' allocators have done since they were last asked, taking the worst of the processes.
void record_allocator_use(Measurement& measurement, const SpawnOptions& options) {
  const std::optional<AllocatorUse> use = options.device->take_allocator_use();
  if (!use) return;
  const auto worst = [&](int64_t own) {
    return options.cluster == nullptr ? own : -options.cluster->minimum("the allocators' counts", -own);
  };
  const AllocatorUse before = measurement.allocator.value_or(AllocatorUse{});
  measurement.allocator = {std::max(before.reserved_bytes, worst(use->reserved_bytes)),
                           before.retries + worst(use->retries)};
}

}  // namespace

InterleavedRows::InterleavedRows(std::vector<Measurement*> rows, const BenchOptions& options)
    : rows_(std::move(rows)),
      options_(&options),
      entries_(rows_.size()),
      make_workload_(
          rows_.front()->row.op->workloads(options.seed, options.spawn_options.solo_rank.has_value())) {}

bool InterleavedRows::prepare(size_t index) {
  Measurement& measurement = *rows_[index];
  std::unique_ptr<Workload>& workload = entries_[index].workload;
  if (measurement.status == Status::ok && !workload) {
    const Row& row = measurement.row;
    const SpawnOptions options = options_->spawn_options_for(row);
    // A solo run times the busiest rank, but the first or the last rank may hold more memory, so they get an
    // untimed step too.
    for (const int end : std::set{0, row.cp - 1}) {
      if (options.solo_rank.value_or(end) == end) continue;
      SpawnOptions other = options;
      other.solo_rank = end;
      measurement.record(make_workload_(row)->run_checked_step(other));
    }
    workload = make_workload_(row);
    measurement.timing = timing_for(row.cp, options);
    measurement.link = options_->link;
    measurement.reports_timelines = options_->keeps_timelines;
    if (options.cluster != nullptr) {
      measurement.groups = cp_groups(options.cluster->size(), row.tp, row.cp);
      measurement.lacks_cores = !options.device->is_cpu() && options.cluster->gpu_ranks_lack_cores();
    }
    measurement.record(workload->run_checked_step(options));
  }
  if (measurement.status == Status::ok) return true;
  release(index);
  return false;
}

std::optional<double> InterleavedRows::run_batch(size_t index, int64_t iterations) {
  Measurement& measurement = *rows_[index];
  const Row& row = measurement.row;
  Entry& entry = entries_[index];
  const SpawnOptions options = options_->spawn_options_for(row);
  const std::string name = row.name();
  const Stepping stepping{measurement.timing, iterations, options_->cache == Cache::cold,
                          measurement.is_solo};
  const auto step = [&](const Rank& rank) {
    const Trace trace(name.c_str());
    entry.workload->step(rank);
  };
  const bool warms_up = entry.step_seconds < kWarmUpBelowSeconds;

  options.device->take_allocator_use();  // What came before is not this row's.
  const Readings readings = take_readings(row.cp, options, [&](const Rank& rank) {
    if (warms_up) step(rank);
    const StepTimes times = time_steps(rank, stepping, entry.workload->inputs(rank), [&] { step(rank); });
    const auto [copy, matmul] = time_limits(row, rank, stepping);
    return std::vector{times.seconds, times.working_seconds, times.compute_seconds, times.lost_seconds, copy,
                       matmul};
  });
  if (readings.failure) {
    measurement.fail(Status::failed, *readings.failure);
    return std::nullopt;
  }
  record_allocator_use(measurement, options);
  const double seconds = readings.slowest(Measurement::Batch::whole);
  measurement.unreported.push_back({iterations, readings});
  entry.step_seconds = seconds / static_cast<double>(iterations);
  if ((measurement.link || measurement.reports_timelines) && measurement.timelines.empty())
    measurement.timelines = record_timelines(row.cp, options, entry.step_seconds < kWarmUpBelowSeconds, step);
  return seconds;
}

void InterleavedRows::take_turn(size_t index, benchmark::State& state) {
  const Measurement& measurement = *rows_[index];
  const Row& row = measurement.row;
  const int64_t iterations = state.max_iterations;
  if (Cluster* cluster = options_->spawn_options.cluster)
    cluster->rendezvous(
        fmt::format("{} of {} with seed {}", counted(iterations, "step"), row.name(), options_->seed));

  if (!prepare(index)) return skip_benchmark(state, measurement.reason);
  while (state.KeepRunningBatch(iterations)) {
    const std::optional<double> seconds = run_batch(index, iterations);
    if (!seconds) return skip_benchmark(state, measurement.reason);
    state.SetIterationTime(*seconds);
  }
  state.SetItemsProcessed(iterations * row.tokens());
  state.counters["peak_bytes"] = static_cast<double>(measurement.peak_bytes.value_or(0));
  state.counters["sent_bytes"] = static_cast<double>(measurement.sent_bytes.value_or(0));
}

void InterleavedRows::release(size_t index) {
  // NCCL allocates outside the cache, so the cache of a row that has filled the GPU must be emptied.
  if (!entries_[index].workload) return;
  entries_[index] = {};
  options_->spawn_options.device->release_memory();
}

void InterleavedRows::finish() {
  entries_.clear();
  make_workload_ = nullptr;
  options_->spawn_options.device->release_memory();
}

}  // namespace cplab::bench
