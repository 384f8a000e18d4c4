#pragma once

#include <benchmark/benchmark.h>

#include <memory>
#include <vector>

#include "bench/harness.hpp"
#include "bench/measurement.hpp"

namespace cplab::bench {

/// Rows of one problem that are set up together and take turns at being timed.
class Heat {
 public:
  Heat(std::vector<Measurement*> rows, const BenchOptions& options)
      : rows_(std::move(rows)), options_(&options), entries_(rows_.size()) {}

  const std::vector<Measurement*>& rows() const { return rows_; }

  /// Runs the iterations that `state` asks of one row. Its first turn begins with the check.
  void take_turn(size_t index, benchmark::State& state);

  /// Frees every tensor.
  void finish();

 private:
  struct Entry {
    std::unique_ptr<Workload> workload;
    bool rehearsed = false;
    double step_seconds = 0;  ///< In its last turn.
  };

  void rehearse(Entry& entry, Measurement& measurement, const LaunchOptions& options);

  std::vector<Measurement*> rows_;
  const BenchOptions* options_;
  std::vector<Entry> entries_;
  WorkloadMaker make_workload_;
};

/// How the ranks of a row are launched: in a cluster, on every CP group at once.
LaunchOptions launch_options(const Row& row, const BenchOptions& options);

}  // namespace cplab::bench
