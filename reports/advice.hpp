#pragma once

#include "reports/results.hpp"

namespace cplab {

/// A report's `summary`: for each workload and length, the smallest CP size that fits, the fastest strategy
/// there, and the fastest row of all. Lengths with no choice to make are left out, unless they are a
/// preset's.
Json advise(const Results& rows);

}  // namespace cplab
