#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// What a command found. report.schema.json describes its JSON, which is all that any rendering reads, so a
/// saved report shows the same as a fresh one. One thread fills it in, and any may abort it or read it.
class Report {
 public:
  static constexpr int kSchemaVersion = 1;

  Report(const std::string& command, const Json& environment);

  /// Becomes a saved report, with whatever that holds.
  void adopt(Json saved);

  /// Merges `fields` into the environment, object by object.
  void describe(const Json& fields);
  Json environment() const;

  /// Sets a member of the report itself, for what holds for all of its results.
  void annotate(const std::string& key, Json value);

  /// For a finding that is no result's.
  void fail();

  /// A `finding` makes the report's status `fail`.
  void add(Json result, bool finding = false);
  void replace(size_t index, Json result, bool finding = false);

  size_t size() const;
  Json result(size_t index) const;

  /// Says that the results so far are worth keeping, to whoever has asked to be told.
  void checkpoint() const;
  void on_checkpoint(std::function<void()> listener) { listener_ = std::move(listener); }

  /// The machine or the harness failed: the status becomes `error`, and the results so far stay.
  void abort(const std::string& message);

  bool has_finding() const;

  Json to_json() const;

  /// The results so far, as the text of a report whose status is `error`. This may be asked for after each of
  /// many results, and so writes none of them twice.
  std::string unfinished_text() const;

 private:
  void note_finding(bool finding);

  mutable std::mutex mutex_;
  Json head_;  // All but the results.
  std::vector<Json> results_;
  std::vector<std::string> texts_;
  std::function<void()> listener_;
};

/// Objects are indented, and lists of plain values stay on one line.
std::string report_text(const Json& report);

}  // namespace cplab
