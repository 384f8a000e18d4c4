#pragma once

#include <vector>

#include "bench/row.hpp"

/// How evenly a row's work falls on its ranks. All of it is counted from the layout, and none is timed.
namespace cplab::bench {

/// For each rank: the visible pairs of attention or a model times its heads, or else its real tokens times
/// its channels.
std::vector<double> work_by_rank(const Row& row);

/// The busiest rank's work over the mean.
double imbalance(const Row& row);

/// Of equally busy ranks, the one nearest the middle: it has neighbours on both sides.
int busiest_rank(const Row& row);

/// The share of slots that hold padding.
double padding_waste(const Row& row);

}  // namespace cplab::bench
