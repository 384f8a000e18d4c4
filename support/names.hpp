#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace cplab {

using Names = std::vector<std::string_view>;

// An enum gets its spellings from a `Names names_of(Enum)` beside it, in the enumerators' order.

template <class Enum>
std::string name_of(Enum value) {
  return std::string(names_of(value).at(static_cast<size_t>(value)));
}

/// Throws an InputError that names `field` and lists the choices.
template <class Enum>
Enum parse_name(std::string_view field, std::string_view text) {
  return static_cast<Enum>(parse_choice(field, text, names_of(Enum{})));
}

}  // namespace cplab
