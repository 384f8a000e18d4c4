#pragma once

#include <vector>

#include "bench/row.hpp"

/// How evenly a row's work falls on its ranks. All of it is counted from the layout, and none is timed.
namespace cplab::bench {

/// Returns each rank's work: the sum of Operator::chunk_work over its chunks, times its heads or channels.
std::vector<double> work_by_rank(const Row& row);

/// Returns the busiest rank's work divided by the mean over ranks.
double imbalance(const Row& row);

/// Returns the rank with the most work. A tie goes to the rank nearest the middle, which has neighbours on
/// both sides.
int busiest_rank(const Row& row);

/// Returns the fraction of all slots that hold padding.
double padding_waste(const Row& row);

}  // namespace cplab::bench
