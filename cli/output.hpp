#pragma once

#include <CLI/CLI.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "reports/report.hpp"

namespace cplab::cli {

enum class Format { json, html, markdown, junit, csv, trace };

/// Every file that a command writes for the user goes through this class. It refuses to replace an input or
/// another output, replaces a file whole or not at all, and reports any write that fails.
///
/// An unfinished run never replaces an earlier report. Until it has finished, its report is saved beside the
/// earlier one, as FILE.unfinished.
class Output {
 public:
  std::map<Format, std::string> files;  ///< Where the report goes in each format. "-" is stdout.
  std::vector<std::string> inputs;      ///< The files that the command reads. Fill it in before `prepare`.
  bool quiet = false;
  bool shows_tables = true;

  /// Declares --quiet, --json and a flag for each of `formats`.
  void declare(CLI::App& app, const std::vector<Format>& formats);

  bool uses_stdout() const;

  /// Makes this process write nothing. It is for a worker, and for every process of a cluster but the first.
  void silence();
  bool is_silenced() const { return silenced_; }

  /// Reserves the report's files. Call it once the flags are parsed, before the command's work.
  void prepare();

  /// Adds the reports that will be read from `path`, a file or a folder, to the inputs.
  void add_report_inputs(const std::string& path);

  /// Adds an input that became known after `prepare`. Throws an InputError if it is one of the outputs.
  void add_input(const std::string& path);

  /// Reserves a file that `flag` names, where "-" is stdout. Throws an InputError if it is an input, is
  /// another flag's output, or cannot be written.
  void reserve(const std::string& flag, const std::string& path);

  /// Writes a file that has been reserved. If that fails, the command carries on and `publish` throws the
  /// error, so that one full disk does not cost the other outputs.
  void save(const std::string& path, std::string_view contents);

  /// Returns the value of --json, unless it names stdout, a pipe or a device.
  std::optional<std::string> json_file() const;

  /// Returns the reports that earlier runs have left for --json: the unfinished one first, then the file
  /// itself.
  std::vector<std::string> saved_reports() const;

  /// Records that this run has taken over every result of the report at `path`. If that report was
  /// unfinished, this run's unfinished report may then replace it.
  void take_over(const std::string& path, bool was_finished);

  /// Saves the results so far, so that a kill does not lose them.
  void save_unfinished(const Report& report);

  /// Prints the report and saves it in every format. Any thread may call this, and only the first call has an
  /// effect. Throws a MachineError if any output could not be written.
  void publish(const Report& report, bool finished = true);

 private:
  struct Reservation {
    std::string flag;
    std::string path;
  };

  void add_reservation(const std::string& flag, const std::string& path);
  bool is_in_use(const std::string& path) const;
  std::string unfinished_path_for(const std::string& path) const;
  void write(const std::string& path, std::string_view contents, const std::string& like);

  std::mutex mutex_;
  std::vector<Reservation> reserved_;
  std::vector<std::string> failures_;
  std::string unfinished_path_;
  double next_save_ = 0;
  bool silenced_ = false;
  bool published_ = false;
};

/// Returns true for a flag that names a file for the report, such as --json or --html.
bool is_output_flag(std::string_view flag);

/// Returns the text of a whole report in `format`.
std::string render(Format format, const Json& report);

/// Makes a write to a closed pipe, or past `ulimit -f`, fail with an error instead of ending the process.
/// Programs that cplab starts are not affected.
void survive_failed_writes();

}  // namespace cplab::cli
