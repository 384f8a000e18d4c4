#include "cli/case_flags.hpp"

#include "cli/flags.hpp"
#include "repro/catalogue.hpp"
#include "repro/fasta.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

struct CaseFlags {
  std::vector<std::string> names;
  CaseFilter filter;
  std::vector<std::string> data_flag;
  CaseChanges changes;
  bool list = false;
  bool shrink = false;
  std::optional<std::string> save;
};

void declare(CLI::App& app, CaseFlags& flags, Output& output) {
  app.option_defaults()->group("Cases");
  app.add_option("cases", flags.names,
                 "The cases to run, as ids or case files (default: every built-in case)")
      ->type_name("ID|FILE");
  const auto add_filter = [&](const char* flag, std::vector<std::string>& wanted, const char* help) {
    app.add_option(flag, wanted, help)->option_text("NAME,...")->delimiter(',')->allow_extra_args(false);
  };
  add_filter("--kind", flags.filter.kinds, "Select only cases of these kinds, such as length_alignment");
  add_filter("--symptom", flags.filter.symptoms,
             "Select only cases with these symptoms: crash, silent, nan, hang or oom");
  add_filter("--project", flags.filter.projects,
             "Select only cases reported against these projects, such as Megatron-LM");
  add_settings(app, flags.changes.settings, "Change a scenario key, as in --set cp=3 --set lengths=1003");
  add_flag_value(app, "--data", "FILE", "Take the sequences from a FASTA file", [&](const std::string& path) {
    flags.data_flag = {"--data", output.inputs.emplace_back(path)};
    flags.changes.records =
        std::make_shared<const std::vector<Record>>(reading(path, [&] { return read_fasta(path); }));
  });
  CLI::Option* list = app.add_flag("--list", flags.list, "Describe the cases without running them");
  app.add_flag("--shrink", flags.shrink, "Reduce each case to the smallest scenario with the same symptom")
      ->excludes(list);
  add_flag_value(app, "--save", "FILE",
                 "Write the selected case to this file, after --set and --shrink have changed it",
                 [&](const std::string& path) { flags.save = path; });
  app.callback([&] { std::ranges::copy(flags.names, std::back_inserter(output.inputs)); });
}

/// Spells a file such as -a.json so that a command line does not take it for a flag. "-" itself means stdin.
std::string as_operand(const std::string& name) {
  return name.size() > 1 && name.starts_with('-') ? "./" + name : name;
}

std::vector<Case> cases_of(const CaseFlags& flags, const RankFlags& ranks) {
  std::vector<Case> cases = select_cases(flags.names);
  for (size_t i = 0; i < cases.size(); ++i) {
    std::vector<std::string> words{"repro", flags.names.empty() ? cases[i].id : as_operand(flags.names[i])};
    for (const std::string& setting : flags.changes.settings) words.insert(words.end(), {"--set", setting});
    std::ranges::copy(flags.data_flag, std::back_inserter(words));
    if (flags.shrink) words.emplace_back("--shrink");
    cases[i].rerun = ranks.command_for(words);
  }
  cases = filtered(std::move(cases), flags.filter);
  for (Case& item : cases) item = changed(item, flags.changes);
  return cases;
}

std::function<void(const Case&)> saver(const std::string& path, size_t cases, Output& output) {
  if (cases > 1) {
    throw InputError(fmt::format("--save writes one case, and {} are selected.", cases),
                     "Name one, as in cplab repro evo2-odd-length --shrink --save case.json.");
  }
  output.reserve("--save", path);
  return [path, &output](const Case& item) {
    if (item.records) note("The saved case has the records' lengths, and not their contents.");
    output.save(path, case_text(item));
  };
}

}  // namespace

Action cases_command(CLI::App& app, Common& common, const CaseRunner& run) {
  const auto flags = std::make_shared<CaseFlags>();
  declare(app, *flags, common.output);

  return [flags, run, &ranks = common.ranks, &output = common.output](Report& report) {
    flags->changes.seed = ranks.seed;
    CaseSelection selection{cases_of(*flags, ranks), flags->shrink};
    if (flags->save) selection.save = saver(*flags->save, selection.cases.size(), output);
    if (!flags->list) return run(selection, report);
    for (const Case& item : selection.cases) {
      if (selection.save) selection.save(item);
      report.add(describe_case(item));
    }
  };
}

}  // namespace cplab::cli
