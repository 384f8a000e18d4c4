#pragma once

#include <string>
#include <string_view>

#include "reports/results.hpp"

namespace cplab::terminal {

/// A report's results, for people.
std::string render(const Json& report);

/// Its parts that are no tables.
std::string render_cases(const Results& cases);
std::string render_layout(const Json& layout);

/// `label`, and then `text` made printable and wrapped, with later lines indented to match.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace cplab::terminal
