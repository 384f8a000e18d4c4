#pragma once

#include <string>

#include "reports/results.hpp"

namespace cplab {

/// Returns a table of all the cases, and then the details of each one that did not reproduce. A single case
/// always gets its details.
std::string cases_markdown(const Results& cases);

}  // namespace cplab
