#include <filesystem>

#include "bench/paired.hpp"
#include "cli/command.hpp"
#include "cli/flags.hpp"
#include "reports/compare/stored.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

double parse_threshold(const std::string& flag, const std::string& text) {
  if (const auto number = number_and_unit(text)) {
    const auto& [value, unit] = *number;
    if (unit == "%" && value >= 0) return 1 + value / 100;
    if ((unit.empty() || unit == "x") && value >= 1) return value;
  }
  throw InputError(fmt::format("{} cannot be {}.", flag, quote(text)),
                   "Give new / old as a ratio from 1 up, or a rise in percent: 1.1 is the same as 10%.");
}

void declare_gate(CLI::App& app, compare::Gate& gate) {
  const auto add = [&](const std::string& flag, auto& limit, const std::string& help) {
    add_flag_value(app, flag, "RATIO", help,
                   [flag, &limit](const std::string& text) { limit = parse_threshold(flag, text); });
  };
  app.option_defaults()->group("Thresholds on new / old, written as 1.1 or 10%");
  add("--max-time", gate.time,
      fmt::format("One row's time (default: {} with --paired, and {} without)", gate.paired_time(),
                  gate.stored_time()));
  add("--max-all-rows", gate.all_rows,
      fmt::format("The median row's time, in stored reports (default: {})", gate.all_rows));
  add("--max-noise", gate.noise,
      fmt::format("A stored time that was measured in fewer than {} processes on either side (default: {})",
                  compare::kEnoughProcesses, gate.noise));
  add("--max-memory", gate.memory, fmt::format("Peak memory (default: {})", gate.memory));
  add("--max-traffic", gate.traffic, fmt::format("Bytes sent (default: {})", gate.traffic));
  add("--max-error", gate.error, fmt::format("The error against the reference (default: {})", gate.error));
  app.add_flag("--fail-on-missing", gate.fails_on_missing,
               "Exit 1 if a row, a case or a tensor of OLD is missing from NEW");
}

/// The two builds of --paired write no reports, so an output flag among their words is a mistake.
void refuse_outputs(const std::vector<std::string>& sweep) {
  for (const std::string& word : sweep) {
    if (!is_output_flag(word.substr(0, word.find('=')))) continue;
    throw InputError(
        fmt::format("{} is among the words of the sweep, where it would write nothing.", quote(word)),
        "Put it before --.");
  }
}

/// The two builds read any file that the sweep names, as in `--sweep FILE` or `--documents=FILE`.
void add_sweep_inputs(const std::vector<std::string>& sweep, Output& output) {
  for (const std::string& word : sweep) {
    const std::string value = word.starts_with("--") ? word.substr(word.find('=') + 1) : word;
    if (std::error_code ignored; std::filesystem::exists(value, ignored)) output.add_input(value);
  }
}

}  // namespace

Action compare_command(CLI::App& app, Common& common) {
  struct Flags {
    compare::Gate gate;
    bench::Pairing pairing;
    bool paired = false;
    std::vector<std::string> sides;
  };
  const auto flags = std::make_shared<Flags>();
  app.option_defaults()->group("What to compare");
  app.add_option("sides", flags->sides,
                 "Two reports, two folders of them or, with --paired, two cplab binaries")
      ->type_name("OLD NEW");
  app.add_flag("--paired", flags->paired, "Time both builds now, in turns, on the sweep that follows --");
  add_flag_value(app, "--timeout", "SECONDS",
                 "With --paired: the longest wait for either build (default: 600)",
                 [flags](const std::string& text) { flags->pairing.timeout_seconds = parse_timeout(text); });
  declare_gate(app, flags->gate);
  app.callback([flags, &common] {
    for (const std::string& side : flags->sides) common.output.add_report_inputs(side);
    add_sweep_inputs(common.passed_on, common.output);
  });

  return [flags, &common](Report& report) {
    const std::vector<std::string>& sides = flags->sides;
    if (sides.size() != 2) {
      throw InputError(
          fmt::format("compare takes OLD and NEW, and got {}.", counted(std::ssize(sides), "path")),
          "Give two reports or two folders, or --paired and two binaries.");
    }
    if (!flags->paired && !common.passed_on.empty())
      throw InputError("the words after -- are a sweep for two builds to run.",
                       "Add --paired, or leave them out.");
    refuse_outputs(common.passed_on);
    if (!flags->paired) return compare::compare_stored(sides[0], sides[1], flags->gate, report);
    bench::compare_paired(
        {sides[0], sides[1], common.passed_on, flags->pairing.timeout_seconds, common.output.quiet},
        flags->gate, report);
  };
}

}  // namespace cplab::cli
