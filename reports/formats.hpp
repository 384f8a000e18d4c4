#pragma once

#include <string>

#include "support/json_text.hpp"

/// A report in the formats that other programs read. In each, text from users stays text.
namespace cplab {

/// One page that needs no network and runs no script.
std::string to_html(const Json& report);

/// For a job summary, and so cut short of GitHub's limit for one.
std::string to_markdown(const Json& report);

/// A test for each case, row and comparison.
std::string to_junit(const Json& report);

/// A line for each result, and a column for each of their plain values.
std::string to_csv(const Json& report);

/// Chrome's trace format: a process for each row that has `timelines`, and a thread for each rank.
std::string to_trace(const Json& report);

}  // namespace cplab
