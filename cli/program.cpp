#include "cli/program.hpp"

#include <fmt/format.h>

#include <iostream>

#include "cli/environment.hpp"
#include "cli/flags.hpp"
#include "cli/interruption.hpp"
#include "support/error.hpp"
#include "verify/subjects/workspace.hpp"

namespace cplab::cli {
namespace {

[[noreturn]] void refuse_argument(const CLI::App& command, const std::string& word) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  throw InputError(fmt::format("{} does not take {}.", command.get_name(), quote(word)),
                   suggest(word.substr(0, word.find('=')), {flags.begin(), flags.end()}));
}

/// Saves what a failed run has found. If bad input kept it from finding anything, nothing is written.
void publish_failure(Report& report, Output& output, const std::string& message, bool bad_input) {
  if (bad_input && report.size() == 0) return;
  report.abort(message);
  try {
    output.publish(report, /*finished=*/false);
  } catch (const std::exception& error) {
    print_error(error.what());
  }
}

int perform(const CommandInfo& command, const Action& action, Common& common, Backend& backend,
            const std::vector<std::string>& arguments) {
  Output& output = common.output;
  Report report(command.name, describe_environment(arguments));
  const auto fail_now = [&](const std::string& message, bool bad_input = false) {
    publish_failure(report, output, message, bad_input);
    subjects::Workspace::abandon_all();
    print_error(message);
  };
  std::optional<Interruption> interruption;
  report.on_checkpoint([&] { backend.write_in_time([&] { output.save_unfinished(report); }); });
  try {
    const bool has_watchdog = command.has_rank_flags && backend.join(common, fail_now);
    backend.write_in_time([&] { output.prepare(); });
    if (!has_watchdog && !output.is_silenced()) interruption.emplace(fail_now);
    action(report);
    backend.write_in_time([&] { output.publish(report); });
  } catch (const std::exception& error) {
    backend.abandon(error);
    if (common.ranks.is_first_process())
      publish_failure(report, output, backend.explain(error), exit_status_of(error) == kBadInput);
    throw;
  }
  return backend.close(command.judges && report.has_finding() ? kFinding : kWell);
}

bool starts_with_command(const std::vector<std::string>& arguments) {
  return !arguments.empty() && !arguments.front().starts_with('-');
}

int parse_and_perform(const CommandInfo& command, const std::vector<std::string>& arguments,
                      Backend& backend) {
  Common common;
  CLI::App app(command.summary, command.name);
  app.allow_extras();
  const Action action = backend.declare(command.name, app, common);
  if (command.has_rank_flags) common.ranks.declare(app);
  common.output.declare(app, command.formats);

  std::vector<std::string> words(arguments.begin() + (starts_with_command(arguments) ? 1 : 0),
                                 arguments.end());
  if (const auto dashes = std::ranges::find(words, "--"); command.passes_on && dashes != words.end()) {
    common.passed_on.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    // The examples are printed apart, because the library would wrap their lines.
    std::cout << trim(app.help("cplab")) << "\n\n" << examples_text(command.examples);
    return kWell;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}.", error.what()), fmt::format("See cplab {} --help.", command.name));
  }
  for (const std::string& word : app.remaining()) {
    if (word != "--" && (app.get_name() != "bench" || !word.starts_with("--benchmark_")))
      refuse_argument(app, word);
  }
  return perform(command, action, common, backend, arguments);
}

}  // namespace

const CommandInfo* find_command(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && (arguments[0] == "-h" || arguments[0] == "--help" || arguments[0] == "--version"))
    return nullptr;
  Names names;
  for (const CommandInfo& command : command_table()) names.emplace_back(command.name);
  const std::string name = starts_with_command(arguments) ? arguments.front() : "suite";
  return &command_table()[parse_choice("the command", name, names)];
}

int run_command(const CommandInfo& command, const std::vector<std::string>& arguments, Backend& backend) {
  survive_failed_writes();
  try {
    return parse_and_perform(command, arguments, backend);
  } catch (const std::exception& error) {
    print_error(backend.explain(error));
    return exit_status_of(error);
  }
}

int exit_status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kHarnessFailed;
}

}  // namespace cplab::cli
