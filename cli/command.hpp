#pragma once

#include <CLI/CLI.hpp>

#include <functional>

#include "bench/options.hpp"
#include "cli/output.hpp"
#include "cli/ranks.hpp"

namespace cplab::cli {

/// The flags that commands have in common. Those of `ranks` are joined before a command that has them runs.
struct Common {
  Output output;
  Ranks ranks;
  std::vector<std::string> passed_on;  ///< What follows --, for a command that hands it to another.
};

/// A command declares its own flags on `app`, and returns what to run once they are parsed.
using Action = std::function<void(Report& report)>;
using Command = Action (*)(CLI::App& app, Common& common);

Action suite_command(CLI::App& app, Common& common);
Action repro_command(CLI::App& app, Common& common);
Action explore_command(CLI::App& app, Common& common);
Action triage_command(CLI::App& app, Common& common);
Action check_command(CLI::App& app, Common& common);
Action verify_command(CLI::App& app, Common& common);
Action diff_command(CLI::App& app, Common& common);
Action layout_command(CLI::App& app, Common& common);
Action bench_command(CLI::App& app, Common& common);
Action compare_command(CLI::App& app, Common& common);
Action report_command(CLI::App& app, Common& common);

/// What the common flags say of a sweep.
bench::BenchOptions bench_options(const Common& common);

}  // namespace cplab::cli
