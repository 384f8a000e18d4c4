#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace cplab {

using Names = std::vector<std::string_view>;

// An enum gets its names from a function `Names names_of(Enum)`, declared beside it, which lists them in the
// order of the enumerators.

/// Returns the name that reports and messages use for `value`.
template <class Enum>
std::string name_of(Enum value) {
  return std::string(names_of(value).at(static_cast<size_t>(value)));
}

/// Returns the enumerator that `text` names, in any letter case and with _ for -. The spellings of other
/// frameworks in support/aliases.cpp, such as "bf16" and "p2p", are taken too. Throws an InputError that
/// names `field` and lists the choices.
template <class Enum>
Enum parse_name(std::string_view field, std::string_view text) {
  return static_cast<Enum>(parse_choice(field, text, names_of(Enum{})));
}

}  // namespace cplab
