#include "cli/command.hpp"
#include "reports/history.hpp"
#include "reports/results.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::cli {

namespace {

std::vector<SavedReport> read_all(const std::vector<std::string>& paths) {
  std::vector<SavedReport> saved;
  for (const std::string& path : paths) std::ranges::move(read_reports(path), std::back_inserter(saved));
  return saved;
}

}  // namespace

Action report_command(CLI::App& app, Common& common) {
  struct Flags {
    std::vector<std::string> reports;
    std::vector<std::string> history;
  };
  const auto flags = std::make_shared<Flags>();
  Output& output = common.output;
  app.option_defaults()->group("What to render");
  app.add_option("reports", flags->reports,
                 "Saved reports, or folders of them. Several runs of the same rows give trends")
      ->type_name("FILE|FOLDER")
      ->required();
  app.add_option("--history", flags->history, "Earlier reports, which are used only for the trends")
      ->type_name("FILE|FOLDER");
  app.callback([flags, &output] {
    for (const std::string& path : flags->reports) output.add_report_inputs(path);
    for (const std::string& path : flags->history) output.add_report_inputs(path);
  });

  return [flags, &output](Report& report) {
    Json whole;
    const bool is_one = flags->reports.size() == 1 && flags->history.empty();
    using_saved(is_one ? flags->reports.front() : "one of the files", [&] {
      whole = combine(read_all(flags->reports), read_all(flags->history));
      // A damaged file is bad input, and must be found before anything is written.
      for (const auto& file : output.files) render(file.first, whole);
    });
    const auto is_traced = [](const Json* row) { return row->contains("timelines"); };
    if (output.files.contains(Format::trace) && std::ranges::none_of(results_of(whole, "bench"), is_traced))
      throw InputError("these reports hold no timelines.", "Give --trace to bench, which then records them.");
    if (whole.contains("error"))
      note("the saved run did not finish: " + printable_line(text_of(whole, "error")));
    report.adopt(std::move(whole));
  };
}

}  // namespace cplab::cli
