#include <fmt/format.h>

#include <array>
#include <iostream>

#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "cli/flags.hpp"
#include "reports/output_file.hpp"
#include "reports/terminal/terminal.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

enum ExitStatus { kWell = 0, kFinding = 1, kBadInput = 2, kHarnessFailed = 3 };

struct Entry {
  const char* name;
  const char* summary;
  Command command;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"repro", "Run reported failures, broken and fixed", repro_command},
    {"layout", "Show each rank's tokens, the padding and the rank groups", layout_command},
    {"bench", "Measure speed, memory and traffic against CP size and length", bench_command},
    {"suite", "Run every case and a short sweep into out/report.json; also what no command does",
     suite_command},
});

void print_error(const std::string& message) {
  const std::string text = printable(message);
  const char* prefix = "error: ";
  for (const std::string_view line : split(text, '\n'))
    std::cerr << std::exchange(prefix, "       ") << line << '\n';
}

[[noreturn]] void refuse_argument(const CLI::App& command, const std::string& word) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  throw InputError(fmt::format("{} does not take {}.", command.get_name(), quote(word)),
                   suggest(word.substr(0, word.find('=')), {flags.begin(), flags.end()}));
}

void publish(Report& report, const Output& output) {
  if (output.json_to_stdout()) {
    std::cout << report.to_text();
  } else {
    // The tables come first, so that a report that cannot be saved is at least seen.
    if (output.shows_tables)
      std::cout << terminal::render(report.results(), report.environment()) << std::flush;
    if (output.json) write_file(*output.json, report.to_text());
    if (output.json && !output.quiet) std::cerr << "Wrote " << printable(*output.json) << '\n';
  }
  if (!std::cout.flush()) throw MachineError("cannot write to stdout.");
}

ExitStatus perform(const std::string& name, const Action& action, Output& output,
                   const std::vector<std::string>& arguments) {
  if (output.json && !output.json_to_stdout()) require_writable(*output.json);
  Report report(name, describe_environment(arguments));
  try {
    action(report, output);
  } catch (const std::exception& error) {
    // Bad input that stopped anything from running leaves an earlier report as it is.
    if (dynamic_cast<const InputError*>(&error) != nullptr && report.results().empty()) throw;
    report.abort(message_of(error));
    publish(report, output);
    throw;
  }
  publish(report, output);
  return report.has_finding() ? kFinding : kWell;
}

ExitStatus run(const std::vector<std::string>& arguments) {
  CLI::App app("Reproduces context-parallel failures on real kernels, and measures what CP costs.", "cplab");
  app.set_version_flag("--version", version_text());
  app.footer(
      "Exit status: 0 all is well, 1 a finding, 2 bad usage or input, 3 the machine or the harness failed.");
  app.require_subcommand(0, 1);
  app.allow_extras();

  std::array<Output, kCommands.size()> outputs;
  std::vector<Action> actions;
  Names names;
  for (const Entry& entry : kCommands) {
    Output& output = outputs[actions.size()];
    CLI::App& command = *app.add_subcommand(entry.name, entry.summary);
    add_flag_value(command, "--json", "FILE", "Write the report here; - is stdout",
                   [&output](const std::string& path) { output.json = path; });
    command.add_flag("-q,--quiet", output.quiet, "Show no progress");
    actions.push_back(entry.command(command, output));
    names.emplace_back(entry.name);
  }

  std::vector<std::string> words = arguments;
  const bool asks_about_cplab =
      !words.empty() && (words[0] == "-h" || words[0] == "--help" || words[0] == "--version");
  if (words.empty() || (words[0].starts_with('-') && !asks_about_cplab)) words.insert(words.begin(), "suite");
  const size_t chosen = asks_about_cplab ? 0 : parse_choice("the command", words[0], names);
  if (!asks_about_cplab) words[0] = names[chosen];
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kWell;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}.", error.what()), fmt::format("See cplab {} --help.", names[chosen]));
  }
  const CLI::App& command = *app.get_subcommand(kCommands[chosen].name);
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (word != "--" && (command.get_name() != "bench" || !word.starts_with("--benchmark_")))
      refuse_argument(command, word);
  }
  return perform(command.get_name(), actions[chosen], outputs[chosen], arguments);
}

}  // namespace
}  // namespace cplab::cli

int main(int argc, char** argv) {
  using namespace cplab;
  try {
    install_allocator();
    return cli::run({argv + 1, argv + argc});
  } catch (const InputError& error) {
    cli::print_error(error.what());
    return cli::kBadInput;
  } catch (const std::exception& error) {
    cli::print_error(message_of(error));
    return cli::kHarnessFailed;
  }
}
