#pragma once

#include <span>
#include <string_view>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

/// One name for a setting: a flag, or the end of a dotted key. Names are compared folded.
struct Spelling {
  /// How many words follow it as a flag. A switch may be followed by true or false.
  enum class Takes { value, nothing, list };

  std::string_view name;
  Key key;
  Takes takes = Takes::value;
  int precedence = 0;
};

std::span<const Spelling> spellings();

/// Of a flag or key as it was written, dashes and Hydra's + included. Null if it is none, or is for
/// validation data or another model than the one that is trained.
const Spelling* find_spelling(std::string_view name);

/// The framework that only such a key belongs to.
Framework framework_of_key(std::string_view name);

/// Reads one command: flags with a space or =, Hydra's overrides, and those of the launchers in front of it.
Settings read_command(std::span<const Word> words, const std::string& source);

}  // namespace cplab::preflight
