#pragma once

#include <string>

#include "reports/compare/gate.hpp"
#include "reports/report.hpp"

namespace cplab::compare {

/// Compares two reports, or two folders of them, and adds the comparisons to `report`. If several reports in
/// a folder have the same row, their samples are pooled as measurements from separate processes.
void compare_stored(const std::string& old_path, const std::string& new_path, const Gate& gate,
                    Report& report);

}  // namespace cplab::compare
