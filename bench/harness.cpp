#include "bench/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <span>

#include "bench/google_benchmark.hpp"
#include "bench/heat.hpp"
#include "bench/limits.hpp"
#include "bench/room.hpp"
#include "runtime/placement.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

constexpr int64_t kDefaultRounds = 9;

std::optional<std::string> obstacle(const Row& row, const BenchOptions& options) {
  const bool on_gpu = !options.launch.device->is_cpu();
  if (auto reason = row.obstacle(on_gpu)) return reason;
  if (auto reason = placement_obstacle(row.cp, launch_options(row, options))) return reason;
  return row.op == Op::model ? scenario_of(row, 0).obstacle(on_gpu) : std::nullopt;
}

/// One run of a sweep under Google Benchmark, which calls back into it for every turn.
class Session {
 public:
  Session(const std::vector<Row>& rows, const BenchOptions& options, Report& report)
      : options_(&options), report_(&report) {
    for (const Row& row : rows) {
      Measurement& measurement = measurements_.emplace_back(Measurement{.row = row});
      if (const auto reason = obstacle(row, options)) measurement.fail(Status::skipped, *reason);
    }
    form_heats();
    progress_.emplace(std::ssize(heats_), options.quiet || options.google_benchmark_prints());
  }

  /// Returns whether Google Benchmark's filter matched any row.
  bool run(int64_t rounds) {
    for (Heat& heat : heats_) {
      for (int64_t round = 0; round < rounds; ++round) {
        for (size_t index = 0; index < heat.rows().size(); ++index) {
          const auto turn = [=, this, &heat](benchmark::State& state) {
            enter(heat, index, fmt::format("round {} of {}", round + 1, rounds));
            heat.take_turn(index, state);
          };
          register_benchmark(heat.rows()[index]->row.name(), turn);
        }
      }
    }
    return run_google_benchmark(options_->google_benchmark_prints(), [&](const auto& run) {
      if (current_->status == Status::ok) current_->add_sample(run.real_accumulated_time);
    });
  }

  /// Adds the rows of the current heat that have had a turn, which leaves out those that Google Benchmark's
  /// filter did.
  void add_results() {
    if (current_heat_ == nullptr) return;
    const std::vector<Measurement*>& rows = std::exchange(current_heat_, nullptr)->rows();
    if (!peers_.empty() && !peers_.front()->row.same_problem(rows.front()->row)) peers_.clear();
    const size_t first = peers_.size();
    std::ranges::copy_if(rows, std::back_inserter(peers_), [&](const Measurement* one) {
      return visited_.contains(one) && (one->timed() || one->status != Status::ok);
    });
    for (const Measurement* one : std::span(peers_).subspan(first)) {
      report_->add(to_json(*one, peers_), one->status == Status::failed ||
                                              (one->status == Status::skipped && options_->fail_on_skip));
    }
    report_->checkpoint();
  }

 private:
  /// A problem's rows form one heat, or several if they would not fit in memory together.
  void form_heats() {
    const Room room(options_->launch);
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
  std::deque<Measurement> measurements_;
  std::vector<const Measurement*> peers_;  // The reported rows of the latest problem.
  std::deque<Heat> heats_;
  std::set<const Measurement*> visited_;
  Heat* current_heat_ = nullptr;
  Measurement* current_ = nullptr;
  std::optional<Progress> progress_;
};

}  // namespace

bool BenchOptions::google_benchmark_prints() const {
  return has_benchmark_flag(benchmark_flags, "format") || only_lists();
}

bool BenchOptions::only_lists() const {
  return has_benchmark_flag(benchmark_flags, "list_tests");
}

void require_room(const std::vector<Row>& rows, const BenchOptions& options) {
  const Room room(options.launch);
  for (const Row& row : rows) {
    if (!obstacle(row, options)) room.require_for(row);
  }
}

void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report) {
  initialise_google_benchmark(options.benchmark_flags);
  const bool listing = options.only_lists();
  if (!listing) {
    require_room(rows, options);
    report.describe(measure_device(options.launch));
  }

  Session session(rows, options, report);
  bool matched = false;
  try {
    matched = session.run(
        listing ? 1
                : options.rounds.value_or(
                      has_benchmark_flag(options.benchmark_flags, "repetitions") ? 1 : kDefaultRounds));
  } catch (...) {
    session.add_results();
    throw;
  }
  if (!matched)
    throw InputError("--benchmark_filter matches no row.", "--benchmark_list_tests shows their names.");
  session.add_results();
}

}  // namespace cplab::bench
