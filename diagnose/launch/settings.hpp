#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "repro/signatures/job_setting.hpp"
#include "support/names.hpp"

/// This namespace reads a user's launch and says what in it will break. It never runs the launch, and needs
/// no LibTorch.
namespace cplab::preflight {

enum class Framework { unknown, megatron, nemo, bridge, swift, verl, evo2 };
inline Names names_of(Framework /*tag*/) {
  return {"unknown", "megatron-lm", "nemo", "megatron-bridge", "ms-swift", "verl", "predict_evo2"};
}

using Key = JobSetting;

/// A word of a command, after its quotes have been removed and its variables expanded.
struct Word {
  std::string text;
  int64_t line = 0;
  std::vector<std::string> unresolved;  ///< Variables in it that have no value, and stand in `text` as $NAME.
};

struct Value {
  Word word;             ///< The items of a list are separated by commas.
  std::string spelling;  ///< The setting's name as it was written.
  std::string source;    ///< The file that the value came from, if any.
  /// Of two values for one key, the higher precedence wins, and in a tie the later value.
  int precedence = 0;

  std::optional<int64_t> number() const;
  bool is_on() const;  ///< Whether the value is anything other than false, 0 and the like.
};

struct Settings {
  Framework framework = Framework::unknown;
  std::map<Key, Value> values;
  std::vector<std::string> programs;  ///< The names of the scripts and programs in the command.
  std::set<std::string> unresolved;   ///< Every variable of the command that has no value.
  std::set<std::string> hiding;       ///< The unresolved variables that may expand to whole flags.
  std::map<std::string, std::string>
      defaults;                      ///< The variables that took the default that the script gives them.
  std::vector<std::string> remarks;  ///< Notes on anything that was skipped or looks mistyped.
  bool has_config = false;

  const Value* find(Key key) const;
  std::optional<int64_t> number(Key key) const;
  void set(Key key, Value value);

  /// Overrides these settings with those of `later`.
  void update(const Settings& later);
};

}  // namespace cplab::preflight
