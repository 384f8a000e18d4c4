#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "support/json_text.hpp"

namespace cplab {

/// What a command found. report.schema.json describes its JSON, which is all that any rendering reads, so a
/// saved report shows the same as a fresh one. One thread fills it in, and any may abort it or read it.
class Report {
 public:
  static constexpr int kSchemaVersion = 1;

  Report(std::string command, Json environment)
      : command_(std::move(command)), environment_(std::move(environment)) {}

  /// Merges `fields` into the environment, object by object.
  void describe(const Json& fields);

  /// A `finding` makes the report's status `fail`.
  void add(Json result, bool finding = false);

  /// Says that the results so far are worth keeping, to whoever has asked to be told.
  void checkpoint() const;
  void on_checkpoint(std::function<void()> listener) { listener_ = std::move(listener); }

  /// The machine or the harness failed: the status becomes `error`, and the results so far stay.
  void abort(std::string message);

  bool has_finding() const;
  bool is_empty() const;

  Json to_json() const;

 private:
  mutable std::mutex mutex_;
  std::string command_;
  Json environment_;
  Json results_ = Json::array();
  bool has_finding_ = false;
  std::optional<std::string> error_;
  std::function<void()> listener_;
};

/// Objects are indented, and lists of plain values stay on one line.
std::string report_text(const Json& report);

}  // namespace cplab
