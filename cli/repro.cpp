#include <ranges>

#include "cli/command.hpp"
#include "cli/flags.hpp"
#include "repro/catalogue.hpp"
#include "repro/fasta.hpp"
#include "repro/runner.hpp"
#include "support/error.hpp"

namespace cplab::cli {

Action repro_command(CLI::App& app, Common& common) {
  struct Flags {
    std::vector<std::string> names;
    std::vector<std::string> data_flag;
    CaseChanges changes;
    bool list = false;
  };
  const auto flags = std::make_shared<Flags>();
  app.option_defaults()->group("Cases");
  app.add_option("cases", flags->names, "Ids or case files (default: every built-in case)")
      ->type_name("ID|FILE");
  app.add_option("--set", flags->changes.settings,
                 "Change a scenario key, as in --set cp=3 --set lengths=1003")
      ->option_text("KEY=VALUE")
      ->allow_extra_args(false);
  add_flag_value(app, "--data", "FILE", "Take the sequences from a FASTA file",
                 [flags, &inputs = common.output.inputs](const std::string& path) {
                   flags->data_flag = {"--data", inputs.emplace_back(path)};
                   flags->changes.records = std::make_shared<const std::vector<Record>>(
                       reading(path, [&] { return read_fasta(path); }));
                 });
  app.add_flag("--list", flags->list, "Describe the cases without running them");

  app.callback([flags, &inputs = common.output.inputs] {
    std::ranges::copy(flags->names, std::back_inserter(inputs));
  });

  return [flags, &ranks = common.ranks, &output = common.output](Report& report) {
    flags->changes.seed = ranks.seed;
    std::vector<Case> cases = select_cases(flags->names);
    for (size_t i = 0; i < cases.size(); ++i) {
      std::vector<std::string> words{"repro", flags->names.empty() ? cases[i].id : flags->names[i]};
      for (const std::string& setting : flags->changes.settings)
        words.insert(words.end(), {"--set", setting});
      std::ranges::copy(flags->data_flag, std::back_inserter(words));
      cases[i] = changed(cases[i], flags->changes);
      cases[i].rerun = ranks.command_for(words);
    }
    if (flags->list) {
      for (const Case& item : cases) report.add(describe_case(item));
      return;
    }
    ranks.refuse_solo();
    ranks.describe(report);
    const auto seed_of = [](const Case& item) { return item.base_scenario().seed; };
    const auto [lowest, highest] = std::ranges::minmax(cases | std::views::transform(seed_of));
    report.describe({{"seed", lowest == highest ? Json(lowest) : Json()}});
    run_cases(cases, {ranks.launch, ranks.fail_on_skip, output.quiet}, report);
  };
}

}  // namespace cplab::cli
