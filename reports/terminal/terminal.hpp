#pragma once

#include <string>
#include <string_view>

#include "reports/results.hpp"

namespace cplab::terminal {

/// Returns a report's results as text for a terminal.
std::string render(const Json& report);

/// These render the two result types that have a layout of their own. Each returns "" for no results.
std::string render_cases(const Results& cases);
std::string render_layouts(const Results& layouts);

/// Returns `label` followed by `text`, which is made printable and wrapped. Later lines are indented by the
/// width of the label.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace cplab::terminal
