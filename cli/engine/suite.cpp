#include "bench/harness.hpp"
#include "bench/plan.hpp"
#include "bench/sweep.hpp"
#include "cli/engine/commands.hpp"
#include "repro/catalogue.hpp"
#include "repro/runner.hpp"

namespace cplab::cli {

Action suite_command(CLI::App& app, Common& common, Ranks& ranks) {
  app.footer("Without --json it writes out/report.json, out/report.html and out/junit.xml.");
  app.callback([&files = common.output.files] {
    if (files.contains(Format::json)) return;
    files.insert({{Format::json, "out/report.json"},
                  {Format::html, "out/report.html"},
                  {Format::junit, "out/junit.xml"}});
  });

  return [&common, &ranks](Report& report) {
    common.ranks.refuse_solo();
    std::vector<Case> cases = built_in_cases();
    for (Case& item : cases) {
      item = changed(item, {.seed = common.ranks.seed});
      item.rerun = common.ranks.command_for({"repro", item.id});
    }
    const std::vector<bench::Row> rows = bench::rows_of({bench::Sweep()});
    const bench::BenchOptions options = bench_options(common, ranks);
    bench::require_memory(rows, options);
    ranks.describe(report);
    report.describe(options.describe());
    run_cases(cases, {ranks.spawn_options, common.ranks.fail_on_skip, common.output.quiet}, report);
    bench::run_benchmarks(rows, options, report);
  };
}

}  // namespace cplab::cli
