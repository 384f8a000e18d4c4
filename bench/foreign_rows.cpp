#include "bench/foreign_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "reports/pool.hpp"
#include "support/progress.hpp"

namespace cplab::bench {
namespace {

Measurement measure(const Row& row, const ForeignKernel& kernel, const BenchOptions& options) {
  Measurement measurement{.row = row, .coverage = "every value"};
  // A subject's computing cannot be told from its waiting, so it is timed only if the wall clock is
  // meaningful.
  if (options.spawn_options.device->is_cpu() && timing_for(row.cp, options.spawn_options) != Timing::wall) {
    measurement.fail(Status::skipped, "a subject is timed only with cores for all its ranks");
    return measurement;
  }
  ForeignKernel::Run run = kernel.run(row, options.rounds.value_or(BenchOptions::kDefaultRounds));
  measurement.worst_check = std::move(run.check);
  if (run.status != Status::ok) {
    measurement.fail(run.status, run.reason);
    return measurement;
  }
  measurement.samples = run.seconds.front();
  for (const std::vector<double>& own : run.seconds)
    std::ranges::transform(own, measurement.samples, measurement.samples.begin(), std::ranges::max);
  measurement.rank_samples = std::move(run.seconds);
  return measurement;
}

std::vector<Row> rows_for(const std::vector<Row>& rows, const ForeignKernel& kernel) {
  std::vector<Row> own;
  std::set<std::string> names;
  for (Row row : rows) {
    row.strategy = kernel.strategy;
    row.kernel = Kernel::tuned;
    row.subject = kernel.name;
    row.shape.layout = kernel.layout;
    row.shape.attention_kernel = AttentionKernel::automatic;
    // A subject's convolution has a filter for each channel.
    if (kernel.function == SubjectFunction::convolution) row.shape.groups = row.shape.channels;
    if (kernel.takes(row) && names.insert(row.name()).second) own.push_back(row);
  }
  return own;
}

}  // namespace

void add_foreign_rows(const std::vector<Row>& rows, const ForeignKernel& kernel, const BenchOptions& options,
                      Report& report) {
  const std::vector<Row> own = rows_for(rows, kernel);
  const int64_t passes = options.processes;
  const size_t first = report.size();
  Progress progress(passes * std::ssize(own), options.quiet);
  for (int64_t pass = 0; pass < passes; ++pass) {
    std::deque<Measurement> done;
    for (const Row& row : own) {
      progress.next(fmt::format("{}, {}, CP {}", kernel.name, counted(row.seq_len, "token"), row.cp));
      const size_t index = first + done.size();
      const Measurement& measurement = done.emplace_back(measure(row, kernel, options));
      std::vector<const Measurement*> peers;
      for (const Measurement& peer : done) {
        if (peer.row.same_problem(row)) peers.push_back(&peer);
      }
      const Json result = to_json(measurement, peers);
      if (pass == 0) report.add(result, options.is_finding(result));
      if (pass > 0) report.replace(index, pooled(report.result(index), result), options.is_finding(result));
      report.checkpoint();
    }
  }
}

}  // namespace cplab::bench
