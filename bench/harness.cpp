#include "bench/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <span>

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
  /// `done` are rows from an earlier run, which the others' efficiency may need.
  SweepRun(const std::vector<Row>& rows, std::deque<Measurement> done, const BenchOptions& options,
           Report& report)
      : options_(&options), report_(&report), done_(std::move(done)) {
    for (const Row& row : rows) measurements_.push_back(initial_measurement(row, options));
    for (const Measurement& one : done_) peers_[one.row.problem()].push_back(&one);
    form_row_sets();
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
    std::vector<const Measurement*>& peers = peers_[rows.front()->row.problem()];
    const size_t first = peers.size();
    std::ranges::copy_if(rows, std::back_inserter(peers), [&](const Measurement* one) {
      return visited_.contains(one) && (one->timed() || one->status != Status::ok);
    });
    for (const Measurement* one : std::span(peers).subspan(first)) {
      const Json result = to_json(*one, peers);
      report_->add(result, options_->is_finding(result));
    }
    // Save only if a row ran. A resumed sweep finds skipped rows again at no cost.
    if (std::ranges::any_of(rows, [](const Measurement* one) { return one->peak_bytes.has_value(); }))
      report_->checkpoint();
  }

 private:
  /// Divides the rows into sets that take turns. A problem's rows form one set, or several if they would not
  /// fit in memory together.
  void form_row_sets() {
    const MemoryCapacity capacity(options_->spawn_options);
    std::vector<Measurement*> rows;
    std::vector<Row> resident;
    for (Measurement& measurement : measurements_) {
      const Row& row = measurement.row;
      const bool runs = measurement.status == Status::ok;
      if (!rows.empty() &&
          (!row.same_problem(rows.front()->row) || (runs && !capacity.fits_beside(resident, row)))) {
        row_sets_.emplace_back(std::exchange(rows, {}), *options_);
        resident.clear();
      }
      measurement.row_set = row_sets_.size();
      rows.push_back(&measurement);
      if (runs) resident.push_back(row);
    }
    row_sets_.emplace_back(rows, *options_);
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
  std::deque<Measurement> done_;
  std::deque<Measurement> measurements_;
  std::map<std::string, std::vector<const Measurement*>> peers_;  // The reported rows of each problem.
  std::deque<InterleavedRows> row_sets_;
  std::set<const Measurement*> visited_;
  InterleavedRows* current_set_ = nullptr;
  Measurement* current_ = nullptr;
  std::optional<Progress> progress_;
};

}  // namespace

void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report) {
  std::map<std::string, std::vector<double>> saved;
  for (size_t i = 0; i < report.size(); ++i) {
    if (const Json result = report.result(i); result.at("type") == "bench")
      saved[result.at("name")] = result.at("samples").get<std::vector<double>>();
  }
  std::vector<Row> left;
  std::deque<Measurement> done;
  for (const Row& row : rows) {
    if (const auto samples = saved.find(row.name()); samples != saved.end()) {
      done.push_back({.row = row, .row_set = SIZE_MAX, .samples = samples->second});
    } else {
      left.push_back(row);
    }
  }
  if (left.empty()) return;

  initialise_google_benchmark(options.benchmark_flags);
  const bool listing = options.only_lists();
  if (!listing) {
    require_memory(left, options);
    report.describe(measure_device(options.spawn_options));
  }
  SweepRun sweep(left, std::move(done), options, report);
  try {
    sweep.run(listing ? 1 : options.rounds_per_row());
  } catch (...) {
    sweep.add_results();
    throw;
  }
  sweep.add_results();
}

}  // namespace cplab::bench
