#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/link.hpp"
#include "bench/row.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab::bench {

struct BenchOptions {
  static constexpr int64_t kDefaultRounds = 9;

  SpawnOptions spawn_options;  ///< Any `solo_rank` stands for each row's busiest.
  int64_t seed = 0;
  std::optional<int64_t> rounds;             ///< By default 9, or 1 beside --benchmark_repetitions.
  std::optional<Link> link;                  ///< To model a solo rank's exchanges by.
  bool keeps_timelines = false;              ///< In the report, for a trace.
  std::vector<std::string> benchmark_flags;  ///< For Google Benchmark.
  bool fail_on_skip = false;
  bool quiet = false;

  /// Whether those flags have Google Benchmark itself write to stdout.
  bool google_benchmark_prints() const;
  bool only_lists() const;

  /// Their part of a report's environment.
  Json describe() const;

  /// Whether a row's result fails the run.
  bool is_finding(const Json& result) const;

  /// How the ranks of a row are launched: in a cluster, on every CP group at once.
  SpawnOptions launch_of(const Row& row) const;
};

}  // namespace cplab::bench
