#pragma once

#include <vector>

#include "reports/saved.hpp"

namespace cplab {

/// Combines several reports into one. It has the latest result of each row or case in `reports`, and a
/// `trend` for each that appears more than once. The reports in `history` are used only for the trends.
Json combine(std::vector<SavedReport> reports, std::vector<SavedReport> history);

}  // namespace cplab
