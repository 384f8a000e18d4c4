#include <ranges>

#include "cli/case_flags.hpp"
#include "cli/engine/commands.hpp"
#include "repro/runner.hpp"
#include "repro/search/shrink.hpp"

namespace cplab::cli {

Action repro_command(CLI::App& app, Common& common, Ranks& ranks) {
  return cases_command(app, common, [&](const CaseSelection& selection, Report& report) {
    common.ranks.refuse_solo();
    ranks.describe(report);
    const auto seed_of = [](const Case& item) { return item.base_scenario().seed; };
    const auto [lowest, highest] = std::ranges::minmax(selection.cases | std::views::transform(seed_of));
    report.describe({{"seed", lowest == highest ? Json(lowest) : Json()}});
    CaseOptions options{ranks.spawn_options, common.ranks.fail_on_skip, common.output.quiet};
    if (selection.shrinks) options.reduce = smallest_case;
    options.keep = selection.save;
    run_cases(selection.cases, options, report);
  });
}

}  // namespace cplab::cli
