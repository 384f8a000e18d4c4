#include "bench/harness.hpp"
#include "bench/sweep.hpp"
#include "cli/command.hpp"
#include "repro/catalogue.hpp"
#include "repro/runner.hpp"

namespace cplab::cli {

Action suite_command(CLI::App& /*app*/, Common& common) {
  common.output.json = "out/report.json";

  return [&ranks = common.ranks, &output = common.output](Report& report) {
    std::vector<Case> cases = built_in_cases();
    for (Case& item : cases) item = changed(item, {.seed = ranks.seed});
    const std::vector<bench::Row> rows = bench::rows_of({});
    const bench::BenchOptions options{.launch = ranks.launch,
                                      .seed = ranks.seed.value_or(0),
                                      .fail_on_skip = ranks.fail_on_skip,
                                      .quiet = output.quiet};
    bench::require_room(rows, options);
    ranks.describe(report);
    run_cases(cases, {ranks.launch, ranks.fail_on_skip, output.quiet}, report);
    bench::run_benchmarks(rows, options, report);
  };
}

}  // namespace cplab::cli
