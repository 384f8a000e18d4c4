#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"
#include "bench/timing.hpp"
#include "bench/workload.hpp"

namespace cplab::bench {

enum class Status { ok, skipped, over_budget, failed };
inline Names names_of(Status /*tag*/) {
  return {"ok", "skipped", "over_budget", "failed"};
}

/// What is known of one row.
struct Measurement {
  Row row;
  Status status = Status::ok;
  std::string reason;  ///< For any other status.
  Timing timing = Timing::wall;
  size_t heat = 0;  ///< Only rows of one heat took turns with each other.

  std::vector<std::vector<int>> groups;  ///< In a cluster: the processes of each copy of its ranks.

  std::optional<int64_t> peak_bytes;
  std::optional<int64_t> workspace_bytes;
  std::optional<int64_t> sent_bytes;
  std::optional<TensorCheck> worst_check;
  std::string coverage;

  /// One launch of timed steps. Google Benchmark reports some, and uses the others to choose their length.
  struct Batch {
    int64_t iterations;
    Readings readings;  ///< The steps' seconds, and then any plain copies' of as many bytes.
  };
  std::vector<Batch> unreported;

  std::vector<double> samples;                    ///< The slowest rank's seconds for one step.
  std::vector<std::vector<double>> rank_samples;  ///< By rank.
  std::vector<double> copy_samples;               ///< Taken right after each sample.

  /// Takes the batch that lasted `seconds` as a sample.
  void add_sample(double seconds);

  void record(const Rehearsal& rehearsal);

  /// A row that has failed carries no speed.
  void fail(Status failure, std::string why);

  bool timed() const { return !samples.empty(); }
};

/// A `bench` result. `peers` are the rows of the same problem, which its ratios are taken against.
Json to_json(const Measurement& measurement, const std::vector<const Measurement*>& peers);

}  // namespace cplab::bench
