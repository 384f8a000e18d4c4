#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/command_table.hpp"

namespace cplab::cli {

/// Reports a failure from any thread, just before the process ends.
using FailureHandler = std::function<void(const std::string& message, bool is_bad_input)>;

/// What differs between `cplab` and its engine when they run a command. The defaults suit a command that runs
/// in this process alone.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Declares the flags of the named command on `app`, and returns what to run once they are parsed.
  virtual Action declare(std::string_view command, CLI::App& app, Common& common) = 0;

  /// Joins the job's other processes, if the flags name any, and silences all but the first. Returns true if
  /// their watchdog now handles signals, and calls `fail` when the job must end.
  virtual bool join(Common& common, const FailureHandler& fail) = 0;

  /// Calls `write`. Other processes wait for it meanwhile, so it has a deadline: a file system can hang too.
  virtual void write_in_time(const std::function<void()>& write) { write(); }

  /// Ends the job's other processes because of an error in this one.
  virtual void abandon(const std::exception& /*error*/) {}

  /// Returns the exit status that all the job's processes agree on.
  virtual int close(int status) { return status; }

  /// Returns an error's message as users should see it.
  virtual std::string explain(const std::exception& error) const { return error.what(); }
};

/// Returns the command that these arguments name, or null for `cplab --help` and `cplab --version`. Throws an
/// InputError for an unknown one.
const CommandInfo* find_command(const std::vector<std::string>& arguments);

/// Parses the arguments, runs the command and writes its report. Returns the exit status, and throws nothing.
int run_command(const CommandInfo& command, const std::vector<std::string>& arguments, Backend& backend);

/// Returns the exit status for an error that has ended a command.
int exit_status_of(const std::exception& error);

}  // namespace cplab::cli
