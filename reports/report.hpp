#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// The results of one command. Every format is rendered from its JSON alone, which report.schema.json
/// describes, so a saved report looks the same as a fresh one. One thread fills it in, and any thread may
/// abort it or read it.
class Report {
 public:
  static constexpr int kSchemaVersion = 1;

  Report(const std::string& command, const Json& environment);

  /// Takes on the results and all other fields of a saved report, including any that this version does not
  /// know.
  void adopt(Json saved);

  /// Merges `fields` into the report's environment. Nested objects are merged too.
  void describe(const Json& fields);
  Json environment() const;

  /// Sets a top-level member of the report, for information that applies to all its results.
  void annotate(const std::string& key, Json value);

  /// Sets the status to `fail`, for a finding that belongs to no single result.
  void fail();

  /// These add a result, or replace an earlier one. If it is a `finding`, the report's status becomes `fail`.
  void add(Json result, bool finding = false);
  void replace(size_t index, Json result, bool finding = false);

  size_t size() const;
  Json result(size_t index) const;

  /// Calls the listener that was given to `on_checkpoint`, so that it can save the results so far.
  void checkpoint() const;
  void on_checkpoint(std::function<void()> listener) { listener_ = std::move(listener); }

  /// Records that the machine or the harness failed. The status becomes `error`, and the results so far are
  /// kept.
  void abort(const std::string& message);

  bool has_finding() const;

  Json to_json() const;

  /// Returns the results so far, as the text of a report whose status is `error`. Each result is formatted
  /// only once, so this can be called after each of many results.
  std::string unfinished_text() const;

 private:
  void note_finding(bool finding);

  mutable std::mutex mutex_;
  Json head_;  // Holds every member of the report except its results.
  std::vector<Json> results_;
  std::vector<std::string> texts_;
  std::function<void()> listener_;
};

/// Returns a report's JSON as text. Objects are indented, and a list of plain values stays on one line.
std::string report_text(const Json& report);

}  // namespace cplab
