#include "bench/worker.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <map>

#include "bench/harness.hpp"
#include "bench/interleaved_rows.hpp"
#include "bench/plan.hpp"
#include "support/machine.hpp"

namespace cplab::bench {
namespace {

void reply(const Json& message) {
  std::cout << one_line(message) << '\n' << std::flush;
}

class Worker {
 public:
  Worker(const std::vector<Row>& rows, const BenchOptions& options) : options_(&options) {
    for (const Row& row : rows) {
      rows_.emplace(row.name(), &row);
      by_problem_[row.problem()].push_back(&row);
    }
  }

  void measure(const Json& names) const {
    std::vector<Row> rows;
    for (const Json& name : names) rows.push_back(*rows_.at(name));
    Report report("bench", Json::object());
    size_t sent = 0;
    report.on_checkpoint([&] {
      for (; sent < report.size(); ++sent) reply({{"result", report.result(sent)}});
    });
    run_benchmarks(rows, *options_, report);
    report.checkpoint();
    reply({{"done", true}});
  }

  void open(const std::string& name) {
    const Row& row = *rows_.at(name);
    if (!row_set_) keep_to_cores(options_->spawn_options.threads_per_rank);
    if (row_set_) row_set_->release(open_);
    if (!row_set_ || !problem_.front().row.same_problem(row)) enter_problem_of(row);
    open_ = 0;
    while (problem_[open_].row.name() != name) ++open_;
    problem_[open_] = initial_measurement(row, *options_);
    if (row_set_->prepare(open_)) step(1);
    reply_with_row();
  }

  void sample(int64_t steps) {
    if (!step(steps)) return reply_with_row();
    const Measurement& row = problem_[open_];
    // Released builds answer with the slowest rank of each sample, and the two sides of a pair must agree.
    reply({{"seconds", row.link ? row.step_seconds().back() : row.samples.back()}});
  }

 private:
  /// The rows of a problem share its inputs and its reference.
  void enter_problem_of(const Row& row) {
    if (row_set_) row_set_->finish();
    problem_.clear();
    std::vector<Measurement*> rows;
    for (const Row* peer : by_problem_.at(row.problem()))
      rows.push_back(&problem_.emplace_back(Measurement{.row = *peer}));
    row_set_.emplace(rows, *options_);
  }

  bool step(int64_t count) {
    const std::optional<double> seconds = row_set_.value().run_batch(open_, count);
    if (seconds) problem_[open_].add_sample(*seconds);
    return seconds.has_value();
  }

  void reply_with_row() const { reply({{"result", to_json(problem_[open_], {})}}); }

  const BenchOptions* options_;
  std::map<std::string, const Row*> rows_;
  std::map<std::string, std::vector<const Row*>> by_problem_;
  std::deque<Measurement> problem_;
  std::optional<InterleavedRows> row_set_;
  size_t open_ = 0;
};

}  // namespace

void serve(const std::vector<Row>& rows, BenchOptions options, const Json& environment) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A worker that outlived its parent would disturb later measurements.
  require_memory(rows, options);
  Json names = Json::array();
  for (const Row& row : rows) names.push_back(row.name());
  reply({{"protocol", kWorkerProtocol}, {"environment", environment}, {"rows", names}});

  Worker worker(rows, options);
  for (std::string line; std::getline(std::cin, line);) {
    const Json order = parse_json(line);
    if (order.contains("measure")) {
      worker.measure(order["measure"]);
    } else if (order.contains("cache")) {
      options.cache = parse_name<Cache>("cache", order["cache"].get<std::string>());
    } else if (order.contains("open")) {
      worker.open(order["open"]);
    } else {
      worker.sample(order.at("sample"));
    }
  }
}

}  // namespace cplab::bench
