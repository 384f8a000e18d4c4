#pragma once

#include "reports/results.hpp"

namespace cplab {

/// Returns a report's `summary`. For each workload and length, it gives the smallest CP size that fits in
/// memory, the fastest strategy at that size, and the fastest row of all. A length with nothing to choose
/// between is left out, unless it belongs to a preset.
Json advise(const Results& rows);

}  // namespace cplab
