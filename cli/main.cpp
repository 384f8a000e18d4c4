#include <fmt/format.h>

#include <array>

#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "cli/flags.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

struct Entry {
  const char* name;
  const char* summary;
  Command command;
  bool runs_ranks = true;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"repro", "Run reported failures, broken and fixed", repro_command},
    {"layout", "Show each rank's tokens, the padding and the rank groups", layout_command,
     /*runs_ranks=*/false},
    {"bench", "Measure speed, memory and traffic against CP size and length", bench_command},
    {"suite", "Run every case and a short sweep into out/report.json; also what no command does",
     suite_command},
});

[[noreturn]] void refuse_argument(const CLI::App& command, const std::string& word) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  throw InputError(fmt::format("{} does not take {}.", command.get_name(), quote(word)),
                   suggest(word.substr(0, word.find('=')), {flags.begin(), flags.end()}));
}

bool is_bad_input(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr;
}

/// Bad input that stopped anything from running leaves an earlier report as it is.
void publish_failure(Report& report, Output& output, const std::string& message, bool bad_input) {
  if (bad_input && report.is_empty()) return;
  report.abort(message);
  try {
    output.publish(report);
  } catch (const std::exception& error) {
    print_error(message_of(error));
  }
}

int perform(const Entry& entry, const Action& action, Common& common,
            const std::vector<std::string>& arguments) {
  Output& output = common.output;
  Report report(entry.name, describe_environment(arguments));
  Cluster* cluster = nullptr;
  // The other processes wait for this one while it writes, and a file system can hang too.
  const auto writing = [&](const std::function<void()>& write) {
    std::optional<processes::Watchdog::Waiting> waiting;
    if (cluster != nullptr)
      waiting.emplace(cluster->watchdog(), "writing the report", cluster->timeout_seconds());
    write();
  };
  report.on_checkpoint([&] { writing([&] { output.save_unfinished(report); }); });
  try {
    if (entry.runs_ranks) common.ranks.join();
    cluster = common.ranks.launch.cluster;
    if (cluster != nullptr) {
      if (!cluster->leads()) output.silence();
      cluster->on_failure([&](const std::string& message, bool bad_input) {
        publish_failure(report, output, message, bad_input);
        print_error(message);
      });
    }
    writing([&] { output.prepare(); });
    action(report);
    writing([&] { output.publish(report); });
  } catch (const std::exception& error) {
    if (cluster != nullptr) cluster->abandon(error);
    if (common.ranks.is_first_process())
      publish_failure(report, output, message_of(error), is_bad_input(error));
    throw;
  }
  const int status = report.has_finding() ? kFinding : kWell;
  return cluster != nullptr ? cluster->close(status) : status;
}

int run(const std::vector<std::string>& arguments) {
  CLI::App app("Reproduces context-parallel failures on real kernels, and measures what CP costs.", "cplab");
  app.set_version_flag("--version", version_text());
  app.footer(
      "Exit status: 0 all is well, 1 a finding, 2 bad usage or input, 3 the machine or the harness failed.");
  app.require_subcommand(0, 1);
  app.allow_extras();

  std::array<Common, kCommands.size()> commons;
  std::vector<Action> actions;
  Names names;
  for (const Entry& entry : kCommands) {
    Common& common = commons[actions.size()];
    Output& output = common.output;
    CLI::App& command = *app.add_subcommand(entry.name, entry.summary);
    add_flag_value(command, "--json", "FILE", "Write the report here; - is stdout",
                   [&output](const std::string& path) { output.json = path; });
    command.add_flag("-q,--quiet", output.quiet, "Show no progress");
    actions.push_back(entry.command(command, common));
    if (entry.runs_ranks) common.ranks.declare(command);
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
  return perform(kCommands[chosen], actions[chosen], commons[chosen], arguments);
}

}  // namespace
}  // namespace cplab::cli

int main(int argc, char** argv) {
  using namespace cplab;
  try {
    install_allocator();
    return cli::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    print_error(message_of(error));
    return cli::is_bad_input(error) ? kBadInput : kHarnessFailed;
  }
}
