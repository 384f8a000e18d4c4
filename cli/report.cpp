#include "cli/command.hpp"
#include "reports/history.hpp"
#include "reports/results.hpp"
#include "support/error.hpp"

namespace cplab::cli {

Action report_command(CLI::App& app, Common& common) {
  Output& output = common.output;
  app.option_defaults()->group("What to render");
  app.add_option("reports", output.inputs, "Saved reports, or folders of them; several nights' give trends")
      ->type_name("FILE|FOLDER")
      ->required();

  return [&output](Report& report) {
    std::vector<SavedReport> saved;
    for (const std::string& path : output.inputs)
      std::ranges::move(read_reports(path), std::back_inserter(saved));
    Json whole;
    using_saved(output.inputs.size() == 1 ? output.inputs.front() : "one of the files", [&] {
      whole = combine(std::move(saved));
      // A damaged file is bad input, and must be found before anything is written.
      for (const auto& file : output.files) render(file.first, whole);
    });
    const auto is_traced = [](const Json* row) { return row->contains("timelines"); };
    if (output.files.contains(Format::trace) && std::ranges::none_of(results_of(whole, "bench"), is_traced))
      throw InputError("these reports hold no timelines.", "Give --trace to bench, which then records them.");
    report.adopt(std::move(whole));
  };
}

}  // namespace cplab::cli
