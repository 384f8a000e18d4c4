#pragma once

#include "bench/row.hpp"

/// One rank's memory, from a row's shapes alone.
namespace cplab::bench {

/// What it cannot do without: its inputs and outputs, and their gradients.
double least_peak_bytes(const Row& row);

/// Those and its strategy's workspace. docs/performance.md says how near this comes.
double estimated_peak_bytes(const Row& row);

}  // namespace cplab::bench
