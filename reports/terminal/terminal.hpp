#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab::terminal {

/// A report's results, for people.
std::string render(const Json& results, const Json& environment);

/// Its parts, each for the results of one type.
using Results = std::vector<const Json*>;
std::string render_cases(const Results& cases);
std::string render_layout(const Json& layout);
std::string render_bench(const Results& rows, const Json& environment);

/// A text member, or "" if it is absent or null.
std::string text_of(const Json& object, const char* key);

}  // namespace cplab::terminal
