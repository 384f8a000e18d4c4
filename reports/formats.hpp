#pragma once

#include <string>

#include "support/json_text.hpp"

/// These functions render a report in the formats that other programs read. Each escapes text from users.
namespace cplab {

/// Returns one web page, which needs no network and runs no script.
std::string to_html(const Json& report);

/// Returns Markdown for a CI job's summary. A long one is cut to fit GitHub's limit of 1 MiB.
std::string to_markdown(const Json& report);

/// Returns JUnit XML, with a test for each result that can pass or fail.
std::string to_junit(const Json& report);

/// Returns CSV, with a line for each result and a column for each field that is not a list.
std::string to_csv(const Json& report);

/// Returns a Chrome trace, with a process for each row that has `timelines` and a thread for each rank.
std::string to_trace(const Json& report);

}  // namespace cplab
