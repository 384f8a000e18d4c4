#pragma once

#include <vector>

#include "reports/saved.hpp"

namespace cplab {

/// One report from several. It has the latest result of each row or case in `reports`, and a `trend` for each
/// that comes up more than once. `history` adds to the trends alone.
Json combine(std::vector<SavedReport> reports, std::vector<SavedReport> history);

}  // namespace cplab
