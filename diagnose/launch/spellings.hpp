#pragma once

#include <span>
#include <string_view>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

/// One name for a setting, which is a flag or the end of a dotted key. Comparisons ignore letter case and
/// treat _ as -.
struct Spelling {
  /// What follows the name when it is a flag. A switch, which takes nothing, may still be followed by true or
  /// false.
  enum class Takes { value, nothing, list };

  std::string_view name;
  Key key;
  Takes takes = Takes::value;
  int precedence = 0;
};

std::span<const Spelling> spellings();

/// Looks up a flag or key as it was written, including its dashes or Hydra's +. It returns null if the name
/// is unknown, or belongs to the validation data or to a model other than the one being trained.
const Spelling* find_spelling(std::string_view name);

/// Returns the framework that this key gives away, if only one framework has such keys.
Framework framework_of_key(std::string_view name);

/// Reads one command: flags with a space or =, Hydra's overrides, and those of the launchers in front of it.
Settings read_command(std::span<const Word> words, const std::string& source);

}  // namespace cplab::preflight
