#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/link.hpp"
#include "bench/row.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab::bench {

/// Whether a timed step starts with its tensors flushed from the caches, or finds them as the last step left
/// them.
enum class Cache { cold, warm };
inline Names names_of(Cache /*tag*/) {
  return {"cold", "warm"};
}

struct BenchOptions {
  static constexpr int64_t kDefaultRounds = 9;

  SpawnOptions spawn_options;  ///< If `solo_rank` is set, each row replaces it with its own busiest rank.
  int64_t seed = 0;
  std::optional<int64_t> rounds;             ///< The value of --rounds, if it was given.
  int64_t processes = 1;                     ///< How many processes measure the sweep, one after another.
  std::optional<Link> link;                  ///< The link over which a solo rank's exchanges are modelled.
  bool keeps_timelines = false;              ///< Whether results carry the timelines that --trace draws.
  std::vector<std::string> benchmark_flags;  ///< The --benchmark_* flags, which go to Google Benchmark.
  Cache cache = Cache::cold;
  bool fail_on_skip = false;
  bool quiet = false;

  /// Returns `rounds`. Its default is 9, or 1 if --benchmark_repetitions asks for repeats instead.
  int64_t rounds_per_row() const;

  /// Returns whether `benchmark_flags` make Google Benchmark itself write to stdout.
  bool google_benchmark_prints() const;

  /// Returns whether `benchmark_flags` ask only for a list of the rows' names.
  bool only_lists() const;

  /// Returns the fields that these options add to a report's environment.
  Json describe() const;

  /// Returns whether a row's result makes the run fail.
  bool is_finding(const Json& result) const;

  /// Returns the options for spawning a row's ranks. In a cluster, every CP group runs the row at once.
  SpawnOptions spawn_options_for(const Row& row) const;
};

}  // namespace cplab::bench
