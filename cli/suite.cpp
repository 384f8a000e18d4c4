#include "bench/harness.hpp"
#include "bench/sweep.hpp"
#include "cli/command.hpp"
#include "cli/flags.hpp"
#include "repro/catalogue.hpp"
#include "repro/runner.hpp"

namespace cplab::cli {

Action suite_command(CLI::App& app, Output& output) {
  output.json = "out/report.json";
  const auto ranks = std::make_shared<RankFlags>();
  ranks->declare(app);

  return [ranks](Report& report, const Output& given) {
    std::vector<Case> cases = built_in_cases();
    for (Case& item : cases) item = changed(item, {.seed = ranks->seed});
    const std::vector<bench::Row> rows = bench::rows_of({});
    bench::require_room(rows);
    ranks->begin(report);
    run_cases(cases, ranks->launch, given.quiet, report);
    bench::run_benchmarks(rows,
                          {.launch = ranks->launch,
                           .seed = ranks->seed.value_or(0),
                           .fail_on_skip = ranks->fail_on_skip,
                           .quiet = given.quiet},
                          report);
  };
}

}  // namespace cplab::cli
