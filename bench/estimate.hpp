#pragma once

#include "bench/row.hpp"

/// Estimates of one rank's peak memory, computed from a row's shapes without running it.
namespace cplab::bench {

/// Returns a lower bound: the bytes of the rank's inputs and outputs, and of their gradients if it has any.
double least_peak_bytes(const Row& row);

/// Returns least_peak_bytes plus the workspace of the row's strategy. docs/performance.md gives its accuracy.
double estimated_peak_bytes(const Row& row);

}  // namespace cplab::bench
