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

/// Where a command's report goes.
///
/// An unfinished run never replaces an earlier report: until it has finished, it is saved beside that one, as
/// FILE.unfinished.
class Output {
 public:
  std::map<Format, std::string> files;  ///< "-" is stdout.
  std::vector<std::string> inputs;      ///< The command's own, which none of those may be.
  bool quiet = false;
  bool shows_tables = true;

  /// --quiet, --json and a flag for each of `formats`.
  void declare(CLI::App& app, const std::vector<Format>& formats);

  bool uses_stdout() const;

  /// For a worker, and for every process of a cluster but the first.
  void silence();
  bool is_silenced() const { return silenced_; }

  /// Throws an InputError if the report could not be saved.
  void prepare();

  /// Throws an InputError if an output is `path`, which is `owner`'s.
  void require_apart(const std::string& path, const std::string& owner) const;

  /// For a file that a command writes beside its report, where "-" is stdout too. `reserve` throws an
  /// InputError if it could not be written, or is an input or an output.
  void reserve(const std::string& flag, const std::string& path);
  void save(const std::string& path, std::string_view contents) const;

  /// --json, if that names a file that can be replaced.
  std::optional<std::string> json_file() const;

  /// What earlier runs have left beside that file, and in it.
  std::vector<std::string> saved_reports() const;

  /// Says that this run has every result of that report, and so may replace it if it was unfinished.
  void take_over(const std::string& path, bool was_finished);

  /// Saves the results so far, so that a kill does not lose them.
  void save_unfinished(const Report& report);

  /// Shows and saves the report. Any thread may, and only the first call does.
  void publish(const Report& report, bool finished = true);

 private:
  bool silenced_ = false;
  std::string unfinished_path_;
  double next_save_ = 0;
  std::mutex mutex_;
  bool published_ = false;
};

bool is_output_flag(std::string_view flag);

/// A whole report in that format.
std::string render(Format format, const Json& report);

}  // namespace cplab::cli
