#include "bench/timing.hpp"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cstring>

#include "runtime/parallel.hpp"
#include "runtime/parts.hpp"
#include "support/machine.hpp"

namespace cplab::bench {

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

StepTimes time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step) {
  const std::unique_ptr<Stopwatch> computing = rank.device->stopwatch(timing);
  const std::unique_ptr<Stopwatch> whole = timing == Timing::wall ? rank.device->stopwatch(timing) : nullptr;
  rank.everyone.barrier();
  const auto detach = c10::make_scope_exit([&] { rank.log->compute_clock = nullptr; });
  rank.log->compute_clock = computing.get();
  for (int64_t i = 0; i < iterations; ++i) {
    rank.device->evict_cache();
    if (whole) whole->resume();
    computing->resume();
    step();
    computing->pause();
    if (whole) whole->pause();
  }
  rank.synchronise();
  const double compute_seconds = computing->seconds();
  return {whole ? whole->seconds() : compute_seconds, compute_seconds};
}

double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes) {
  // Allocating on a shared GPU queues work too, which must stay out of another rank's timed steps.
  rank.everyone.barrier();
  const at::Tensor source = at::ones({bytes / 2}, at::device(rank.device->torch()).dtype(at::kByte));
  const at::Tensor target = at::zeros_like(source);
  const auto copy = [&, from = source.data_ptr<uint8_t>(), to = target.data_ptr<uint8_t>()] {
    if (!source.is_cpu()) return static_cast<void>(target.copy_(source));
    parallel_for(source.numel(), int64_t{1} << 18,
                 [&](Range share) { std::memcpy(to + share.begin, from + share.begin, share.count); });
  };
  copy();
  return time_steps(rank, timing, iterations, copy).seconds;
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
  const auto outcomes = spawn(ranks, for_timing(options), [&](const Rank& rank) {
    std::vector<double> own = body(rank);
    parts.of(rank) = std::move(own);
  });
  if (const RankOutcome& cause = root_cause(outcomes); cause.status != RankStatus::ok)
    return {.failure = cause.message};
  return {parts.conclude(options, "the sharing of times", [](const auto& all) { return all; })};
}

}  // namespace cplab::bench
