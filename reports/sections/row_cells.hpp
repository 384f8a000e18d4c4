#pragma once

#include <string>

#include "support/json_text.hpp"

/// How a benchmark row's figures are written, in every table that shows them.
namespace cplab {

/// Returns a row's time, followed by * if it is compute time only, by ~ if it is modelled, or else by a
/// space. A disturbed row's time, like its efficiency, begins with !.
std::string marked_seconds(const Json& row);

/// These return a ratio with its interval, as in "0.92 (0.90-0.95)", or "" if the row does not have it.
std::string efficiency_cell(const Json& row);
std::string speedup_cell(const Json& row);

/// Returns the row's share of the machine's limit, as in "92% copy" or "85% matmul".
std::string limit_cell(const Json& row);

}  // namespace cplab
