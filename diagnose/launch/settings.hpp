#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "repro/signatures/job_setting.hpp"
#include "support/names.hpp"

/// Reading a launch, and saying what in it will break. Nothing here runs anything, or needs LibTorch.
namespace cplab::preflight {

enum class Framework { unknown, megatron, nemo, bridge, swift, verl, evo2 };
inline Names names_of(Framework /*tag*/) {
  return {"unknown", "megatron-lm", "nemo", "megatron-bridge", "ms-swift", "verl", "predict_evo2"};
}

using Key = JobSetting;

/// A word of a command, after quotes and variables.
struct Word {
  std::string text;
  int64_t line = 0;
  std::vector<std::string> unresolved;  ///< Variables in it that have no value, and stand in `text` as $NAME.
};

struct Value {
  Word word;             ///< A list has commas between its items.
  std::string spelling;  ///< The setting's name as it was written.
  std::string source;    ///< A file, or empty.
  int precedence = 0;    ///< Of two values for a key the higher holds, and else the later.

  std::optional<int64_t> number() const;
  bool is_on() const;  ///< Anything but false, 0 and the like.
};

struct Settings {
  Framework framework = Framework::unknown;
  std::map<Key, Value> values;
  std::vector<std::string> programs;  ///< The names of the scripts and programs in the command.
  std::set<std::string> unresolved;   ///< Every variable of the command that has no value.
  std::set<std::string> hiding;       ///< Those of them that may stand for whole flags.
  std::map<std::string, std::string>
      defaults;                      ///< Variables that took the default that the script gives them.
  std::vector<std::string> remarks;  ///< On what was passed over or looks mistyped.
  bool has_config = false;

  const Value* find(Key key) const;
  std::optional<int64_t> number(Key key) const;
  void set(Key key, Value value);

  /// Lays `later` over these.
  void update(const Settings& later);
};

}  // namespace cplab::preflight
