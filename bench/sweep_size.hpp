#pragma once

#include "bench/sweep.hpp"

namespace cplab::bench {

/// Counts the rows and documents of a run's sweeps from the sizes of their axes, without making a row. A row
/// that several sweeps or shapes have in common counts once for each.
class SweepSize {
 public:
  /// `seed` draws the documents.
  explicit SweepSize(int64_t seed) : seed_(seed) {}

  /// Adds a sweep to the totals. Throws an InputError if a total, or the batch of one row, passes its limit.
  void add(const Sweep& sweep);

 private:
  int64_t seed_;
  double rows_ = 0;
  double documents_ = 0;
};

}  // namespace cplab::bench
