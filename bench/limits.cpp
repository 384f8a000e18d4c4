#include "bench/limits.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "bench/operators/method_choice.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/parallel.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"
#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

constexpr size_t kRounds = 5;
constexpr int64_t kMostCopies = 8;

/// Runs `body`, which returns two times, for several rounds. Returns the median of the slowest rank's value
/// for each of the two.
std::pair<double, double> measure(int ranks, const SpawnOptions& options,
                                  const std::function<std::pair<double, double>(const Rank&)>& body) {
  const Readings readings = take_readings(ranks, options, [&](const Rank& rank) {
    std::vector<double> all;
    for (size_t round = 0; round < kRounds; ++round) {
      const auto [first, second] = body(rank);
      all.insert(all.end(), {first, second});
    }
    return all;
  });
  if (readings.failure) throw MachineError(*readings.failure);
  const auto typical = [&](size_t which) {
    std::vector<double> rounds;
    for (size_t round = 0; round < kRounds; ++round) rounds.push_back(readings.slowest(2 * round + which));
    return median(rounds);
  };
  return {typical(0), typical(1)};
}

/// Ranks that take turns on one device would each measure the same limit, so only the first does.
bool measures_limits(const Rank& rank, const Stepping& stepping) {
  return stepping.timing == Timing::wall || rank.cluster != nullptr || rank.index == 0;
}

}  // namespace

double time_copies(const Rank& rank, Stepping stepping, int64_t bytes) {
  const double steps = real(stepping.iterations);
  stepping.iterations = std::min(stepping.iterations, kMostCopies);
  const double scale = steps / real(stepping.iterations);
  if (!measures_limits(rank, stepping)) stepping.iterations = bytes = 0;
  const at::Tensor source = at::ones({bytes / 2}, at::device(rank.device->torch()).dtype(at::kChar));
  const at::Tensor target = at::zeros_like(source);
  const auto time = [&](const std::function<void()>& copy) {
    if (!stepping.is_cold || !source.is_cpu()) copy();
    return scale * time_steps(rank, stepping, {source, target}, copy).seconds;
  };
  if (!source.is_cpu()) return time([&] { target.copy_(source); });
  const auto time_on_cpu = [&, from = source.data_ptr<int8_t>(), to = target.data_ptr<int8_t>()](auto copy) {
    return time([&] {
      parallel_for(source.numel(), int64_t{1} << 18, [&](Range share) {
        copy(reinterpret_cast<char*>(to + share.begin), reinterpret_cast<char*>(from + share.begin),
             share.count);
        std::atomic_thread_fence(std::memory_order_seq_cst);
      });
    });
  };
  // Whether it is faster to bypass the caches depends on the processor, and the C library does not always
  // know.
  const double through_caches =
      time_on_cpu([](char* to, const char* from, int64_t count) { std::memcpy(to, from, count); });
  return std::min(through_caches, time_on_cpu(simd::active().stream_bytes));
}

double seconds_per_flop(const Rank& rank, Stepping stepping, at::ScalarType dtype, int64_t side) {
  stepping.iterations = measures_limits(rank, stepping) ? 1 : 0;
  const at::Tensor matrix =
      trial_tensor({stepping.iterations * side, side}, dtype, *rank.device, /*learns=*/false);
  const auto multiply = [&] { at::mm(matrix, matrix.t()); };
  multiply();
  return time_steps(rank, stepping, {}, multiply).seconds / (2 * std::pow(static_cast<double>(side), 3));
}

Json measure_device(const SpawnOptions& options) {
  const int64_t bytes = int64_t{options.device->is_cpu() ? 256 : 1024} << 20;
  SpawnOptions alone = options;
  alone.copies_with_tp.reset();
  alone.solo_rank.reset();
  const auto [copy, flop] = measure(1, alone, [&](const Rank& rank) {
    return std::pair(time_copies(rank, {}, bytes),
                     seconds_per_flop(rank, {}, at::kFloat, options.device->is_cpu() ? 1024 : 4096));
  });
  return {{"copy_bytes_per_second", static_cast<double>(bytes) / copy},
          {"matmul_flops_per_second", 1 / flop}};
}

Json measure_links(const SpawnOptions& options) {
  if (options.cluster == nullptr || options.cluster->size() == 1) return Json::object();
  constexpr int kPings = 20;
  const int64_t bytes = int64_t{options.device->is_cpu() ? 8 : 128} << 20;
  const int size = options.cluster->size();
  const auto [bulk, pings] = measure(size, options, [&](const Rank& rank) {
    const auto pass_round = [&](int64_t count, int times) {
      const at::Tensor sent = at::ones({count}, at::device(rank.device->torch()).dtype(at::kByte));
      const at::Tensor received = at::zeros_like(sent);
      const int own = rank.world.rank();
      return time_steps(rank, {.iterations = times, .is_cold = false}, {},
                        [&] {
                          rank.world
                              .exchange({{(own + 1) % size, sent}}, {{(own + size - 1) % size, received}})
                              .wait();
                        })
          .seconds;
    };
    return std::pair(pass_round(bytes, 1), pass_round(4, kPings));
  });
  return {{"link_bytes_per_second", static_cast<double>(bytes) / bulk},
          {"link_latency_seconds", pings / kPings}};
}

}  // namespace cplab::bench
