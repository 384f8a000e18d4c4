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

/// Everything that has been found out about one row so far.
struct Measurement {
  Row row;
  bool is_solo = false;  ///< Whether only the row's busiest rank runs.
  Status status = Status::ok;
  std::string reason;  ///< Why the status is not `ok`.
  Timing timing = Timing::wall;
  bool lacks_cores = false;  ///< Whether the launcher gave some GPU rank too few cores to keep its GPU busy.
  size_t row_set = 0;        ///< Numbers the row's InterleavedRows. Only rows of one set take turns together.

  std::vector<std::vector<int>> groups;  ///< In a cluster, the processes of each CP group that runs the row.

  std::optional<int64_t> peak_bytes;
  std::optional<int64_t> workspace_bytes;
  std::optional<int64_t> sent_bytes;
  std::optional<AllocatorUse> allocator;  ///< On a GPU, over all of the row's timed steps.
  std::optional<TensorCheck> worst_check;
  std::string coverage;
  std::string method;

  /// Steps that were timed together. Google Benchmark reports some batches, and runs the others only to
  /// choose how many steps a batch should have.
  struct Batch {
    /// A rank's readings, in order. The first four are the StepTimes of all the steps. The last two are the
    /// seconds that plain copies of their bytes take, and that a plain matrix product takes for their FLOPs.
    enum Reading : size_t { whole, working, compute, lost, copy, matmul };

    int64_t iterations;
    Readings readings;
  };
  std::vector<Batch> unreported;

  std::vector<double> samples;                    ///< The slowest rank's seconds for one step.
  std::vector<std::vector<double>> rank_samples;  ///< Each rank's own seconds for one step.
  std::vector<double> working_samples;            ///< The busiest rank's seconds outside its waits.
  std::vector<double> compute_samples;  ///< The slowest rank's compute time, whatever the row's `timing`.
  std::vector<double> copy_samples;     ///< The seconds of a plain copy, taken right after each sample.
  std::vector<double> matmul_samples;   ///< The seconds that a plain product then takes for a rank's FLOPs.
  std::vector<bool> disturbed_samples;  ///< Whether a rank went without its core for much of each sample.

  std::vector<Timeline> timelines;  ///< Recorded in one extra step, if --trace or --link needs them.
  bool reports_timelines = false;
  std::optional<Link> link;

  /// Returns the measured samples that stand for the row. Under `compute` timing those are the samples of the
  /// rank with the largest median. Such ranks are timed apart, so the largest time in each round would only
  /// gather the host's noise, and the more so the more ranks there are.
  const std::vector<double>& measured_seconds() const;

  /// Returns the samples as they are reported. If there is a `link`, they include its modelled exchanges.
  std::vector<double> step_seconds() const;

  /// Turns the unreported batch that lasted `seconds` into a sample, and drops the batches before it.
  void add_sample(double seconds);

  /// Takes the memory, traffic and errors from the untimed step, and fails the row if that step failed.
  void record(const CheckedStep& checked);

  /// Sets the status and discards the samples, because a row that has failed reports no speed.
  void fail(Status failure, std::string why);

  bool timed() const { return !samples.empty(); }
};

/// Returns a result of this `type` with the fields that are known without running the row.
Json describe_row(const char* type, const Measurement& measurement);

/// Returns a `bench` result. Its efficiency and speed-up are relative to those of `peers`, the rows of the
/// same problem, that took turns with it.
Json to_json(const Measurement& measurement, const std::vector<const Measurement*>& peers);

}  // namespace cplab::bench
