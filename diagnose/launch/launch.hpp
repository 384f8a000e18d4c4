#pragma once

#include <exception>
#include <string>
#include <vector>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

/// Thrown when a rule needs a value that the launch does not give. The rule is then reported as unchecked,
/// and never as passed.
struct Unknown : std::exception {
  std::string reason;
  std::string remedy;

  Unknown(std::string why, std::string way_out) : reason(std::move(why)), remedy(std::move(way_out)) {}
  const char* what() const noexcept override { return reason.c_str(); }
};

/// The sizes and features that a launch's settings imply, with each framework's defaults filled in. Any
/// accessor may throw Unknown.
class Launch {
 public:
  explicit Launch(const Settings& settings) : settings_(&settings) {}

  const Settings& settings() const { return *settings_; }
  bool is(Framework framework) const { return settings_->framework == framework; }
  bool runs(std::string_view program) const;

  /// Whether a missing setting can be taken to have its default. That is not so if it might be in a file or a
  /// variable that was not read.
  bool is_complete() const;

  /// Returns the setting's name as the user wrote it or, if it was not given, cplab's own name for it.
  std::string name(Key key) const;
  bool has(Key key) const;

  /// These return a positive number. `number_or` is for a feature that is off unless it is asked for.
  int64_t number(Key key) const;
  int64_t number_or(Key key, int64_t fallback) const { return has(key) ? number(key) : fallback; }
  bool is_on(Key key) const { return settings_->find(key) != nullptr && known(key).is_on(); }
  std::vector<std::string> list(Key key) const;

  int64_t cp() const { return size(Key::cp); }
  int64_t tp() const { return size(Key::tp); }
  int64_t pp() const { return size(Key::pp); }
  int64_t world() const;
  int64_t dp() const;

  bool has_sequence_parallelism() const;
  bool is_packed() const;

  /// Returns the multiple that FP8 needs a rank's token count to be, unless the framework pads for that
  /// itself.
  int64_t fp8_multiple() const;

  /// These give the multiple that a sequence's length must be, and the features that require it, such as "CP
  /// 2 with FP8".
  int64_t length_multiple() const;
  std::string describe_length_rule() const;

 private:
  const Value& known(Key key) const;
  int64_t size(Key key) const;

  const Settings* settings_;
};

}  // namespace cplab::preflight
