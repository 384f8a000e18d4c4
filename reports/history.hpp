#pragma once

#include "reports/saved.hpp"

namespace cplab {

/// One report from several. It has the latest results, and a `trend` for each row or case that more than one
/// has. A report most of whose results come up again later is an earlier night, and shows only in the trends.
Json combine(std::vector<SavedReport> reports);

}  // namespace cplab
