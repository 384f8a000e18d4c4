#include "bench/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <span>

#include "bench/google_benchmark.hpp"
#include "bench/heat.hpp"
#include "bench/limits.hpp"
#include "bench/plan.hpp"
#include "bench/room.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

/// One run of a sweep under Google Benchmark, which calls back into it for every turn.
class Session {
 public:
  /// `done` are rows from an earlier run, which the others' efficiency may need.
  Session(const std::vector<Row>& rows, std::deque<Measurement> done, const BenchOptions& options,
          Report& report)
      : options_(&options), report_(&report), done_(std::move(done)) {
    for (const Row& row : rows) measurements_.push_back(foresee(row, options));
    for (const Measurement& one : done_) peers_[one.row.problem()].push_back(&one);
    form_heats();
    progress_.emplace(std::ssize(heats_), options.quiet || options.google_benchmark_prints());
  }

  void run(int64_t rounds) {
    for (Heat& heat : heats_) {
      for (int64_t round = 0; round < rounds; ++round) {
        for (size_t index = 0; index < heat.rows().size(); ++index) {
          if (round > 0 && heat.rows()[index]->status != Status::ok) continue;
          const auto turn = [=, this, &heat](benchmark::State& state) {
            enter(heat, index, fmt::format("round {} of {}", round + 1, rounds));
            heat.take_turn(index, state);
          };
          register_benchmark(heat.rows()[index]->row.name(), turn);
        }
      }
    }
    run_google_benchmark(options_->google_benchmark_prints(), [&](const auto& run) {
      if (current_->status == Status::ok) current_->add_sample(run.real_accumulated_time);
    });
  }

  /// Adds the rows of the current heat that have had a turn.
  void add_results() {
    if (current_heat_ == nullptr) return;
    const std::vector<Measurement*>& rows = std::exchange(current_heat_, nullptr)->rows();
    std::vector<const Measurement*>& peers = peers_[rows.front()->row.problem()];
    const size_t first = peers.size();
    std::ranges::copy_if(rows, std::back_inserter(peers), [&](const Measurement* one) {
      return visited_.contains(one) && (one->timed() || one->status != Status::ok);
    });
    for (const Measurement* one : std::span(peers).subspan(first)) {
      const Json result = to_json(*one, peers);
      report_->add(result, options_->is_finding(result));
    }
    // Rows that never ran cost nothing to find again.
    if (std::ranges::any_of(rows, [](const Measurement* one) { return one->peak_bytes.has_value(); }))
      report_->checkpoint();
  }

 private:
  /// A problem's rows form one heat, or several if they would not fit in memory together.
  void form_heats() {
    const Room room(options_->spawn_options);
    std::vector<Measurement*> rows;
    std::vector<Row> resident;
    for (Measurement& measurement : measurements_) {
      const Row& row = measurement.row;
      const bool runs = measurement.status == Status::ok;
      if (!rows.empty() &&
          (!row.same_problem(rows.front()->row) || (runs && !room.fits_beside(resident, row)))) {
        heats_.emplace_back(std::exchange(rows, {}), *options_);
        resident.clear();
      }
      measurement.heat = heats_.size();
      rows.push_back(&measurement);
      if (runs) resident.push_back(row);
    }
    heats_.emplace_back(rows, *options_);
  }

  void enter(Heat& heat, size_t index, const std::string& round) {
    current_ = heat.rows()[index];
    const Row& row = current_->row;
    if (current_heat_ != &heat) {
      if (current_heat_ != nullptr) current_heat_->finish();
      add_results();
      current_heat_ = &heat;
      progress_.value().next(fmt::format("{}, {}, {}, {}", name_of(row.op), counted(row.seq_len, "token"),
                                         name_of(row.pass), name_of(row.dtype)));
    }
    progress_.value().stage(visited_.insert(current_).second ? fmt::format("checking CP {}", row.cp) : round);
  }

  const BenchOptions* options_;
  Report* report_;
  std::deque<Measurement> done_;
  std::deque<Measurement> measurements_;
  std::map<std::string, std::vector<const Measurement*>> peers_;  // The reported rows of each problem.
  std::deque<Heat> heats_;
  std::set<const Measurement*> visited_;
  Heat* current_heat_ = nullptr;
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
      done.push_back({.row = row, .heat = SIZE_MAX, .samples = samples->second});
    } else {
      left.push_back(row);
    }
  }
  if (left.empty()) return;

  initialise_google_benchmark(options.benchmark_flags);
  const bool listing = options.only_lists();
  if (!listing) {
    require_room(left, options);
    report.describe(measure_device(options.spawn_options));
  }
  const int64_t usual_rounds =
      has_benchmark_flag(options.benchmark_flags, "repetitions") ? 1 : BenchOptions::kDefaultRounds;
  Session session(left, std::move(done), options, report);
  try {
    session.run(listing ? 1 : options.rounds.value_or(usual_rounds));
  } catch (...) {
    session.add_results();
    throw;
  }
  session.add_results();
}

}  // namespace cplab::bench
