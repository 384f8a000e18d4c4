#pragma once

#include "bench/options.hpp"
#include "cli/command.hpp"
#include "cli/engine/ranks.hpp"

namespace cplab::cli {

/// Each of these declares a command's own flags on `app`, and returns what to run once they are parsed. If
/// the command has the flags of `RankFlags`, `ranks` is joined before its action runs.
Action suite_command(CLI::App& app, Common& common, Ranks& ranks);
Action repro_command(CLI::App& app, Common& common, Ranks& ranks);
Action explore_command(CLI::App& app, Common& common, Ranks& ranks);
Action diff_command(CLI::App& app, Common& common, Ranks& ranks);
Action bench_command(CLI::App& app, Common& common, Ranks& ranks);

/// Returns the options of a sweep that the common flags decide.
bench::BenchOptions bench_options(const Common& common, const Ranks& ranks);

}  // namespace cplab::cli
