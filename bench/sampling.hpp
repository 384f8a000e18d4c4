#pragma once

#include <cstdint>
#include <vector>

#include "bench/row.hpp"

/// A large row is checked on a sample of its heads or channels. Every token is always checked, and with it
/// every edge of a chunk or a document.
///
/// An operator's "units", such as KV heads or filter groups, do not affect each other. The "lanes" of a unit,
/// such as its query heads or channels, do so only through the gradients of what they share. So if a whole
/// unit is too large, the checked step gives the output a gradient in only some lanes, and the reference
/// needs only those.
namespace cplab::bench {

struct Sample {
  std::vector<int64_t> units;
  std::vector<int64_t> lanes;  ///< The same lanes are taken from each of the units.
  double reference_bytes;      ///< The estimated peak memory of the reference for this sample.
};

/// Returns what is checked of a row. It is the same for all the rows of a problem.
Sample sample_of(const Row& row);

/// Returns the bytes of the inputs and the output of the row's problem, before they are sharded.
double problem_bytes(const Row& row);

}  // namespace cplab::bench
