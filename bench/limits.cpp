#include "bench/limits.hpp"

#include <ATen/ATen.h>

#include "bench/timing.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/error.hpp"
#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

constexpr size_t kRounds = 5;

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

}  // namespace

Json measure_device(const SpawnOptions& options) {
  const int64_t bytes = int64_t{options.device->is_cpu() ? 256 : 1024} << 20;
  const int64_t side = options.device->is_cpu() ? 1024 : 4096;
  SpawnOptions alone = options;
  alone.copies_with_tp.reset();
  alone.solo_rank.reset();
  const auto [copy, product] = measure(1, alone, [&](const Rank& rank) {
    const at::Tensor matrix = at::ones({side, side}, rank.device->torch());
    return std::pair(time_copies(rank, Timing::wall, 1, bytes),
                     time_steps(rank, Timing::wall, 1, [&] { at::mm(matrix, matrix); }).seconds);
  });
  return {{"copy_bytes_per_second", static_cast<double>(bytes) / copy},
          {"matmul_flops_per_second", 2 * std::pow(static_cast<double>(side), 3) / product}};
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
      return time_steps(rank, Timing::wall, times,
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
