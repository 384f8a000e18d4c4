#pragma once

#include <exception>
#include <string>
#include <vector>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

/// Thrown for a value that a rule needs and cannot have. It is never taken as fine.
struct Unknown : std::exception {
  std::string reason;
  std::string remedy;

  Unknown(std::string why, std::string way_out) : reason(std::move(why)), remedy(std::move(way_out)) {}
  const char* what() const noexcept override { return reason.c_str(); }
};

/// What a launch's settings come to, with each framework's defaults. Any accessor may throw Unknown.
class Launch {
 public:
  explicit Launch(const Settings& settings) : settings_(&settings) {}

  const Settings& settings() const { return *settings_; }
  bool is(Framework framework) const { return settings_->framework == framework; }
  bool runs(std::string_view program) const;

  /// Whether a setting that it lacks is at its default, and not in some file or variable that was not read.
  bool is_complete() const;

  /// As the user wrote it, or as cplab calls it.
  std::string name(Key key) const;
  bool has(Key key) const;

  /// Positive. With a fallback, for a feature that is off unless it is asked for.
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

  /// What FP8 needs a rank's tokens to be a multiple of, where the framework does not see to that itself.
  int64_t fp8_multiple() const;

  /// What a sequence must be a multiple of, and the features that ask for it: "CP 2 with FP8".
  int64_t length_multiple() const;
  std::string describe_length_rule() const;

 private:
  const Value& known(Key key) const;
  int64_t size(Key key) const;

  const Settings* settings_;
};

}  // namespace cplab::preflight
