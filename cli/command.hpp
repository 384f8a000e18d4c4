#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <optional>
#include <string>

#include "reports/report.hpp"

namespace cplab::cli {

/// Where a command's report goes. Every command has these flags.
struct Output {
  std::optional<std::string> json;  ///< "-" is stdout.
  bool quiet = false;
  bool shows_tables = true;

  bool json_to_stdout() const { return json == "-"; }
};

/// A command declares its flags on `app`, and returns what to run once they are parsed.
using Action = std::function<void(Report& report, Output& output)>;
using Command = Action (*)(CLI::App& app, Output& output);

Action suite_command(CLI::App& app, Output& output);
Action repro_command(CLI::App& app, Output& output);
Action layout_command(CLI::App& app, Output& output);
Action bench_command(CLI::App& app, Output& output);

}  // namespace cplab::cli
