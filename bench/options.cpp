#include "bench/options.hpp"

#include "bench/balance.hpp"
#include "bench/google_benchmark.hpp"

namespace cplab::bench {

int64_t BenchOptions::rounds_per_row() const {
  return rounds.value_or(has_benchmark_flag(benchmark_flags, "repetitions") ? 1 : kDefaultRounds);
}

bool BenchOptions::google_benchmark_prints() const {
  return has_benchmark_flag(benchmark_flags, "format") || only_lists();
}

bool BenchOptions::only_lists() const {
  return has_benchmark_flag(benchmark_flags, "list_tests");
}

Json BenchOptions::describe() const {
  Json json{{"cache", name_of(cache)}};
  if (spawn_options.memory_budget) json["memory_limit"] = *spawn_options.memory_budget;
  if (link)
    json["modelled_link"] = {{"bytes_per_second", link->bytes_per_second},
                             {"latency_seconds", link->latency_seconds}};
  return json;
}

bool BenchOptions::is_finding(const Json& result) const {
  return result.at("status") == "failed" || (result.at("status") == "skipped" && fail_on_skip);
}

SpawnOptions BenchOptions::spawn_options_for(const Row& row) const {
  SpawnOptions options = spawn_options;
  options.pin = true;
  options.full_gpu_is_over_budget = true;
  options.copies_with_tp = row.tp;
  if (options.solo_rank) options.solo_rank = busiest_rank(row);
  return options;
}

}  // namespace cplab::bench
