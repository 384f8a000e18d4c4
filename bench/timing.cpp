#include "bench/timing.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "runtime/machine.hpp"
#include "runtime/parallel.hpp"
#include "support/error.hpp"

namespace cplab::bench {

Timing timing_for(int ranks, const LaunchOptions& options) {
  return ranks * options.threads_per_rank <= parallel_capacity() ? Timing::wall : Timing::compute;
}

double time_steps(const Rank& rank, Timing timing, int64_t iterations, const std::function<void()>& step) {
  const auto now = [&] {
    return timing == Timing::wall ? wall_seconds() : thread_cpu_seconds() - rank.log->transport_cpu_seconds;
  };
  rank.world.barrier();
  const double start = now();
  for (int64_t i = 0; i < iterations; ++i) step();
  const at::Tensor seconds = at::scalar_tensor(now() - start, at::kDouble);
  rank.world.all_reduce_max(seconds).wait();
  return seconds.item<double>();
}

double time_copies(const Rank& rank, Timing timing, int64_t iterations, int64_t bytes) {
  const at::Tensor source = at::ones({bytes / 2}, at::kByte);
  const at::Tensor target = at::zeros_like(source);
  const auto copy = [&, from = source.data_ptr<uint8_t>(), to = target.data_ptr<uint8_t>()] {
    parallel_for(source.numel(), int64_t{1} << 18,
                 [&](Range share) { std::memcpy(to + share.begin, from + share.begin, share.count); });
  };
  copy();
  return time_steps(rank, timing, iterations, copy);
}

MachineRates measure_machine(const LaunchOptions& options) {
  constexpr int kRounds = 5;
  constexpr int64_t kCopyBytes = int64_t{256} << 20;
  constexpr int64_t kSide = 1024;
  LaunchOptions unlimited = options;
  unlimited.memory_budget.reset();

  std::vector<double> copies;
  std::vector<double> products;
  const auto outcomes = launch(1, unlimited, [&](const Rank& rank) {
    const at::Tensor matrix = at::ones({kSide, kSide});
    for (int round = 0; round < kRounds; ++round) {
      copies.push_back(time_copies(rank, Timing::wall, 1, kCopyBytes));
      products.push_back(time_steps(rank, Timing::wall, 1, [&] { at::mm(matrix, matrix); }));
    }
  });
  if (outcomes.front().status != RankStatus::ok) throw MachineError(outcomes.front().message);
  return {kCopyBytes / median(copies), 2.0 * kSide * kSide * kSide / median(products)};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace cplab::bench
