#include "bench/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <span>

#include "bench/google_benchmark.hpp"
#include "bench/heat.hpp"
#include "runtime/machine.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

constexpr int64_t kDefaultRounds = 9;

/// One run of a sweep under Google Benchmark, which calls back into it for every turn.
class Session {
 public:
  Session(const std::vector<Row>& rows, const BenchOptions& options) : options_(&options) {
    for (const Row& row : rows) {
      Measurement& measurement = measurements_.emplace_back(Measurement{.row = row});
      if (const auto obstacle = row.obstacle()) measurement.fail(Status::skipped, *obstacle);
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
    return run_google_benchmark(options_->google_benchmark_prints(),
                                [&](const auto& run) { add_sample(run); });
  }

  /// Adds the rows that have had a turn, which leaves out those that Google Benchmark's filter did.
  void add_results(Report& report) {
    progress_.reset();
    for (auto first = measurements_.begin(); first != measurements_.end();) {
      std::vector<const Measurement*> peers;
      for (const Row& problem = first->row; first != measurements_.end() && first->row.same_problem(problem);
           ++first) {
        if (visited_.contains(&*first) && (first->timed() || first->status != Status::ok))
          peers.push_back(&*first);
      }
      for (const Measurement* peer : peers) {
        report.add(to_json(*peer, peers), peer->status == Status::failed ||
                                              (peer->status == Status::skipped && options_->fail_on_skip));
      }
    }
  }

 private:
  /// A problem's rows form one heat, or several if they would not fit in memory together.
  void form_heats() {
    const auto free = static_cast<double>(free_memory_bytes());
    std::vector<Measurement*> rows;
    double resident = 0;
    for (Measurement& measurement : measurements_) {
      const Row& row = measurement.row;
      if (!rows.empty() && (!row.same_problem(rows.front()->row) ||
                            resident + row.resident_bytes() + row.working_bytes() > free)) {
        heats_.emplace_back(std::exchange(rows, {}), *options_);
        resident = 0;
      }
      measurement.heat = heats_.size();
      rows.push_back(&measurement);
      if (measurement.status == Status::ok) resident += row.resident_bytes();
    }
    heats_.emplace_back(rows, *options_);
  }

  void enter(Heat& heat, size_t index, const std::string& round) {
    current_ = heat.rows()[index];
    const Row& row = current_->row;
    if (current_heat_ != &heat) {
      if (current_heat_ != nullptr) current_heat_->finish();
      current_heat_ = &heat;
      progress_.value().next(fmt::format("{}, {}, {}, {}", name_of(row.op), counted(row.seq_len, "token"),
                                         name_of(row.pass), name_of(row.dtype)));
    }
    progress_.value().stage(visited_.insert(current_).second ? fmt::format("checking CP {}", row.cp) : round);
  }

  void add_sample(const benchmark::BenchmarkReporter::Run& run) {
    if (current_->status != Status::ok) return;
    current_->samples.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    if (const auto copy = run.counters.find(kCopyCounter); copy != run.counters.end())
      current_->copy_samples.push_back(copy->second);
  }

  const BenchOptions* options_;
  std::deque<Measurement> measurements_;
  std::deque<Heat> heats_;
  std::set<const Measurement*> visited_;
  Heat* current_heat_ = nullptr;
  Measurement* current_ = nullptr;
  std::optional<Progress> progress_;
};

}  // namespace

bool BenchOptions::google_benchmark_prints() const {
  return has_benchmark_flag(benchmark_flags, "format") || has_benchmark_flag(benchmark_flags, "list_tests");
}

void require_room(const std::vector<Row>& rows) {
  const auto bytes_of = [](const Row& row) {
    if (row.obstacle()) return 0.0;
    return row.op == Op::model ? scenario_of(row, 0).estimated_bytes()
                               : row.resident_bytes() + row.working_bytes();
  };
  const Row& largest = *std::ranges::max_element(rows, {}, bytes_of);
  require_free_memory(largest.name(), bytes_of(largest),
                      "Use a shorter --seq-len, or fewer --channels or --heads.");
}

void run_benchmarks(const std::vector<Row>& rows, const BenchOptions& options, Report& report) {
  const auto has_flag = [&](std::string_view name) {
    return has_benchmark_flag(options.benchmark_flags, name);
  };
  initialise_google_benchmark(options.benchmark_flags);
  const bool listing = has_flag("list_tests");
  if (!listing) {
    require_room(rows);
    const MachineRates rates = measure_machine(options.launch);
    report.environment()["copy_bytes_per_second"] = rates.copy_bytes_per_second;
    report.environment()["matmul_flops_per_second"] = rates.matmul_flops_per_second;
  }

  Session session(rows, options);
  bool matched = false;
  try {
    matched =
        session.run(listing ? 1 : options.rounds.value_or(has_flag("repetitions") ? 1 : kDefaultRounds));
  } catch (...) {
    session.add_results(report);
    throw;
  }
  if (!matched)
    throw InputError("--benchmark_filter matches no row.", "--benchmark_list_tests shows their names.");
  session.add_results(report);
}

}  // namespace cplab::bench
