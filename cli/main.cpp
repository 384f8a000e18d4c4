#include <fmt/format.h>

#include <deque>

#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "cli/flags.hpp"
#include "cli/interruption.hpp"
#include "repro/subjects/workspace.hpp"
#include "runtime/memory.hpp"
#include "runtime/message.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

struct Entry {
  const char* name;
  const char* summary;
  Command command;
  std::vector<Format> formats;  ///< Besides JSON.
  bool runs_ranks = false;
  bool passes_on = false;  ///< It takes another command's words after --.
  bool judges = true;      ///< A report that fails makes it exit 1.
};

const std::vector<Entry>& commands() {
  using enum Format;
  const std::vector usual{html, markdown, junit, csv};
  const std::vector traced{html, markdown, junit, csv, trace};
  static const std::vector<Entry> entries{
      {.name = "repro",
       .summary = "Run reported failures, broken and fixed",
       .command = repro_command,
       .formats = usual,
       .runs_ranks = true},
      {.name = "explore",
       .summary = "Try generated awkward scenarios, and shrink any that fails",
       .command = explore_command,
       .formats = {html, markdown, junit},
       .runs_ranks = true},
      {.name = "triage",
       .summary = "From a failed job's log to its likely cause, a reproduction and the remedy",
       .command = triage_command,
       .formats = {html, markdown}},
      {.name = "check",
       .summary = "Say before launch whether a job will break under CP",
       .command = check_command,
       .formats = usual,
       .passes_on = true},
      {.name = "verify",
       .summary = "Run the catalogue's shapes through your own code",
       .command = verify_command,
       .formats = usual},
      {.name = "diff",
       .summary = "Explain how tensors dumped by a CP run differ from a CP 1 run's",
       .command = diff_command,
       .formats = usual},
      {.name = "layout",
       .summary = "Show each rank's tokens, the padding and the rank groups",
       .command = layout_command,
       .formats = {html}},
      {.name = "bench",
       .summary = "Measure speed, memory and traffic against CP size and length",
       .command = bench_command,
       .formats = traced,
       .runs_ranks = true},
      {.name = "compare",
       .summary = "Fail on a regression between two reports, or two builds",
       .command = compare_command,
       .formats = usual,
       .passes_on = true},
      {.name = "report",
       .summary = "Render saved reports, with trends if there are several",
       .command = report_command,
       .formats = traced,
       .judges = false},
      {.name = "suite",
       .summary = "Run every case and a short sweep into out/; also what no command does",
       .command = suite_command,
       .formats = traced,
       .runs_ranks = true}};
  return entries;
}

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
  if (bad_input && report.size() == 0) return;
  report.abort(message);
  try {
    output.publish(report, /*finished=*/false);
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
  const auto fail_now = [&](const std::string& message, bool bad_input = false) {
    publish_failure(report, output, message, bad_input);
    subjects::Workspace::abandon_all();
    print_error(message);
  };
  std::optional<Interruption> interruption;  // A cluster's watchdog does this for it.
  report.on_checkpoint([&] { writing([&] { output.save_unfinished(report); }); });
  try {
    if (entry.runs_ranks) common.ranks.join();
    cluster = common.ranks.launch.cluster;
    if (cluster != nullptr) {
      if (!cluster->leads()) output.silence();
      cluster->on_failure(fail_now);
    }
    writing([&] { output.prepare(); });
    if (cluster == nullptr && !output.is_silenced()) interruption.emplace(fail_now);
    action(report);
    writing([&] { output.publish(report); });
  } catch (const std::exception& error) {
    if (cluster != nullptr) cluster->abandon(error);
    if (common.ranks.is_first_process())
      publish_failure(report, output, message_of(error), is_bad_input(error));
    throw;
  }
  const int status = entry.judges && report.has_finding() ? kFinding : kWell;
  return cluster != nullptr ? cluster->close(status) : status;
}

int run(const std::vector<std::string>& arguments) {
  CLI::App app("Reproduces context-parallel failures on real kernels, and measures what CP costs.", "cplab");
  app.set_version_flag("--version", version_text());
  app.footer(
      "Exit status: 0 all is well, 1 a finding, 2 bad usage or input, 3 the machine or the harness failed.");
  app.require_subcommand(0, 1);
  app.allow_extras();

  std::deque<Common> commons;
  std::vector<Action> actions;
  Names names;
  for (const Entry& entry : commands()) {
    Common& common = commons.emplace_back();
    CLI::App& command = *app.add_subcommand(entry.name, entry.summary);
    actions.push_back(entry.command(command, common));
    if (entry.runs_ranks) common.ranks.declare(command);
    common.output.declare(command, entry.formats);
    names.emplace_back(entry.name);
  }

  std::vector<std::string> words = arguments;
  const bool asks_about_cplab =
      !words.empty() && (words[0] == "-h" || words[0] == "--help" || words[0] == "--version");
  if (words.empty() || (words[0].starts_with('-') && !asks_about_cplab)) words.insert(words.begin(), "suite");
  const size_t chosen = asks_about_cplab ? 0 : parse_choice("the command", words[0], names);
  if (!asks_about_cplab) words[0] = names[chosen];
  if (const auto dashes = std::ranges::find(words, "--");
      commands()[chosen].passes_on && dashes != words.end()) {
    commons[chosen].passed_on.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kWell;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}.", error.what()), fmt::format("See cplab {} --help.", names[chosen]));
  }
  const CLI::App& command = *app.get_subcommand(commands()[chosen].name);
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (word != "--" && (command.get_name() != "bench" || !word.starts_with("--benchmark_")))
      refuse_argument(command, word);
  }
  return perform(commands()[chosen], actions[chosen], commons[chosen], arguments);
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
