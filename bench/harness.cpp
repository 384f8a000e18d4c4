#include "bench/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "bench/google_benchmark.hpp"
#include "bench/interleaved_rows.hpp"
#include "bench/limits.hpp"
#include "bench/memory_capacity.hpp"
#include "bench/operator.hpp"
#include "bench/plan.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

/// One run of a sweep under Google Benchmark, which calls back into it for every turn.
class SweepRun {
 public:
  /// `single_ranks` are the sweep's rows of CP 1, including any that an earlier run has measured.
  SweepRun(const std::vector<Row>& rows, std::vector<Row> single_ranks, const BenchOptions& options,
           Report& report)
      : options_(&options), report_(&report) {
    for (Row& row : single_ranks) single_ranks_.emplace(single_rank_key(row), std::move(row));
    form_row_sets(rows);
    progress_.emplace(std::ssize(row_sets_), options.quiet || options.google_benchmark_prints());
  }

  void run(int64_t rounds) {
    for (InterleavedRows& row_set : row_sets_) {
      for (int64_t round = 0; round < rounds; ++round) {
        for (size_t index = 0; index < row_set.rows().size(); ++index) {
          if (round > 0 && row_set.rows()[index]->status != Status::ok) continue;
          const auto turn = [=, this, &row_set](benchmark::State& state) {
            enter(row_set, index, fmt::format("round {} of {}", round + 1, rounds));
            row_set.take_turn(index, state);
          };
          register_benchmark(row_set.rows()[index]->row.name(), turn);
        }
      }
    }
    run_google_benchmark(options_->google_benchmark_prints(), [&](const auto& run) {
      if (current_->status == Status::ok) current_->add_sample(run.real_accumulated_time);
    });
  }

  /// Adds to the report those rows of the current set that have had a turn.
  void add_results() {
    if (current_set_ == nullptr) return;
    const std::vector<Measurement*>& rows = std::exchange(current_set_, nullptr)->rows();
    const std::vector<const Measurement*> peers(rows.begin(), rows.end());
    for (const Measurement* one : rows) {
      if (!visited_.contains(one) || unreported_.contains(one) ||
          (!one->timed() && one->status == Status::ok))
        continue;
      const Json result = to_json(*one, peers);
      report_->add(result, options_->is_finding(result));
    }
    // Save only if a row ran. A resumed sweep finds skipped rows again at no cost.
    if (std::ranges::any_of(rows, [](const Measurement* one) { return one->peak_bytes.has_value(); }))
      report_->checkpoint();
  }

 private:
  /// Returns a key that a row shares with the row of CP 1 that its efficiency is relative to.
  static std::string single_rank_key(const Row& row) {
    return fmt::format("{}/{}/{}", row.problem(), row.strategy ? name_of(*row.strategy) : "",
                       row.kernel_name());
  }

  /// Divides the rows into sets that take turns. A problem's rows form one set, or several if they would not
  /// fit in memory together. Efficiency needs paired samples, so a set that lacks its row of CP 1 times that
  /// row again if it fits, without reporting it.
  void form_row_sets(const std::vector<Row>& rows) {
    const MemoryCapacity capacity(options_->spawn_options);
    std::vector<Measurement*> members;
    std::vector<Row> resident;
    const auto add = [&](Measurement measurement) {
      measurement.row_set = row_sets_.size();
      if (measurement.status == Status::ok) resident.push_back(measurement.row);
      return members.emplace_back(&measurements_.emplace_back(std::move(measurement)));
    };
    for (const Row& row : rows) {
      Measurement measurement = initial_measurement(row, *options_);
      const bool runs = measurement.status == Status::ok;
      if (!members.empty() &&
          (!row.same_problem(members.front()->row) || (runs && !capacity.fits_beside(resident, row)))) {
        row_sets_.emplace_back(std::exchange(members, {}), *options_);
        resident.clear();
      }
      add(std::move(measurement));
      const std::string key = single_rank_key(row);
      const auto single = single_ranks_.find(key);
      const auto is_that_row = [&](const Measurement* one) {
        return one->row.cp == 1 && single_rank_key(one->row) == key;
      };
      if (runs && single != single_ranks_.end() && std::ranges::none_of(members, is_that_row) &&
          capacity.fits_beside(resident, single->second))
        unreported_.insert(add(initial_measurement(single->second, *options_)));
    }
    row_sets_.emplace_back(members, *options_);
  }

  void enter(InterleavedRows& row_set, size_t index, const std::string& round) {
    current_ = row_set.rows()[index];
    const Row& row = current_->row;
    if (current_set_ != &row_set) {
      if (current_set_ != nullptr) current_set_->finish();
      add_results();
      current_set_ = &row_set;
      progress_.value().next(fmt::format("{}, {}, {}, {}", row.op->name(), counted(row.seq_len, "token"),
                                         name_of(row.pass), name_of(row.dtype)));
    }
    progress_.value().stage(visited_.insert(current_).second ? fmt::format("checking CP {}", row.cp) : round);
  }

  const BenchOptions* options_;
  Report* report_;
  std::map<std::string, Row> single_ranks_;
  std::deque<Measurement> measurements_;
  std::set<const Measurement*> unreported_;
  std::deque<InterleavedRows> row_sets_;
  std::set<const Measurement*> visited_;
  InterleavedRows* current_set_ = nullptr;
  Measurement* current_ = nullptr;
  std::optional<Progress> progress_;
};

}  // namespace

void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report) {
  std::map<std::string, bool> saved;  // Whether each saved row was timed.
  for (size_t i = 0; i < report.size(); ++i) {
    if (const Json result = report.result(i); result.at("type") == "bench")
      saved[result.at("name")] = !result.at("samples").empty();
  }
  std::vector<Row> left;
  std::vector<Row> single_ranks;
  for (const Row& row : rows) {
    const auto found = saved.find(row.name());
    if (found == saved.end()) left.push_back(row);
    if (row.cp == 1 && (found == saved.end() || found->second)) single_ranks.push_back(row);
  }
  if (left.empty()) return;

  initialise_google_benchmark(options.benchmark_flags);
  const bool listing = options.only_lists();
  if (!listing) {
    require_memory(left, options);
    report.describe(measure_device(options.spawn_options));
  }
  SweepRun sweep(left, std::move(single_ranks), options, report);
  try {
    sweep.run(listing ? 1 : options.rounds_per_row());
  } catch (...) {
    sweep.add_results();
    throw;
  }
  sweep.add_results();
}

}  // namespace cplab::bench
