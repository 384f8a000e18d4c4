#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "reports/report.hpp"

namespace cplab::cli {

/// Where a command's report goes.
class Output {
 public:
  std::optional<std::string> json;  ///< "-" is stdout.
  bool quiet = false;
  bool shows_tables = true;

  bool json_to_stdout() const { return json == "-"; }

  /// For every process of a cluster but the first.
  void silence();
  bool is_silenced() const { return silenced_; }

  /// Throws an InputError if the report could not be saved.
  void prepare() const;

  /// Saves the results so far, marked as unfinished, so that a kill does not lose them.
  void save_unfinished(const Report& report);

  /// Shows and saves the report. Any thread may, and only the first call does.
  void publish(const Report& report);

 private:
  bool silenced_ = false;
  std::mutex mutex_;
  bool published_ = false;
  double next_save_ = 0;
};

}  // namespace cplab::cli
