#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/link.hpp"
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
  bool is_solo = false;  ///< Only its busiest rank runs.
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
  std::string method;

  /// One launch of timed steps. Google Benchmark reports some, and uses the others to choose their length.
  struct Batch {
    /// The steps' seconds, the part of them that is computing, and any plain copies' of as many bytes.
    enum Reading : size_t { whole, compute, copy };

    int64_t iterations;
    Readings readings;
  };
  std::vector<Batch> unreported;

  std::vector<double> samples;                    ///< The slowest rank's seconds for one step.
  std::vector<std::vector<double>> rank_samples;  ///< By rank.
  std::vector<double> compute_samples;            ///< The busiest rank's seconds outside its waits.
  std::vector<double> copy_samples;               ///< Taken right after each sample.

  std::vector<Timeline> timelines;  ///< Of one more step, if a trace or a link needs it.
  bool reports_timelines = false;
  std::optional<Link> link;

  /// The samples as they are reported: over the `link`, if there is one.
  std::vector<double> step_seconds() const;

  /// Takes the batch that lasted `seconds` as a sample.
  void add_sample(double seconds);

  void record(const Rehearsal& rehearsal);

  /// A row that has failed carries no speed.
  void fail(Status failure, std::string why);

  bool timed() const { return !samples.empty(); }
};

/// What a result of this `type` can say of a row without its having run.
Json describe_row(const char* type, const Measurement& measurement);

/// A `bench` result. `peers` are the rows of the same problem, which its ratios are taken against.
Json to_json(const Measurement& measurement, const std::vector<const Measurement*>& peers);

}  // namespace cplab::bench
