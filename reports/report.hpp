#pragma once

#include <optional>
#include <string>

#include "support/json_text.hpp"

namespace cplab {

/// What a command found. report.schema.json describes its JSON, which is all that any rendering reads, so a
/// saved report shows the same as a fresh one.
class Report {
 public:
  static constexpr int kSchemaVersion = 1;

  Report(std::string command, Json environment)
      : command_(std::move(command)), environment_(std::move(environment)) {}

  Json& environment() { return environment_; }
  const Json& results() const { return results_; }

  /// A `finding` makes the report's status `fail`.
  void add(Json result, bool finding = false);

  /// The machine or the harness failed: the status becomes `error`, and the results so far stay.
  void abort(std::string message) { error_ = std::move(message); }

  bool has_finding() const { return has_finding_; }

  /// Objects are indented, and lists of plain values stay on one line.
  std::string to_text() const;

 private:
  std::string command_;
  Json environment_;
  Json results_ = Json::array();
  bool has_finding_ = false;
  std::optional<std::string> error_;
};

}  // namespace cplab
