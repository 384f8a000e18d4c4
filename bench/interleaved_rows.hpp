#pragma once

#include <benchmark/benchmark.h>

#include <memory>
#include <optional>
#include <vector>

#include "bench/measurement.hpp"
#include "bench/options.hpp"

namespace cplab::bench {

/// Rows of one problem that are set up together and take turns at being timed, so that a drift in the
/// machine's speed affects them all alike.
class InterleavedRows {
 public:
  InterleavedRows(std::vector<Measurement*> rows, const BenchOptions& options);

  const std::vector<Measurement*>& rows() const { return rows_; }

  /// Sets a row up and checks it, unless that has been done. Returns whether it may be timed.
  bool prepare(size_t index);

  /// Times `iterations` steps of a prepared row, and appends the batch to its Measurement::unreported.
  /// Returns the slowest rank's seconds for the whole batch, or nothing if the row has failed.
  std::optional<double> run_batch(size_t index, int64_t iterations);

  /// Google Benchmark's callback. It prepares and checks the row on first use, and then times
  /// `state.max_iterations` steps.
  void take_turn(size_t index, benchmark::State& state);

  /// Frees one row's tensors, and keeps what the rows share.
  void release(size_t index);

  /// Frees every tensor.
  void finish();

 private:
  struct Entry {
    std::unique_ptr<Workload> workload;
    double step_seconds = 0;  ///< The time of one step in the row's last turn.
  };

  std::vector<Measurement*> rows_;
  const BenchOptions* options_;
  std::vector<Entry> entries_;
  WorkloadMaker make_workload_;
};

}  // namespace cplab::bench
