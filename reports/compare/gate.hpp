#pragma once

#include <optional>

namespace cplab::compare {

/// How much worse a result may get, as new / old. docs/nightly.md has the measurements behind the defaults.
struct Gate {
  std::optional<double> time;  ///< Of one row. By default 1.10 from pairs, and 1.20 from stored reports.
  double all_rows = 1.5;       ///< Of the median row's time, from stored reports.
  double noise = 2;            ///< Of a time from too few processes, which is `noisy` below this.
  double memory = 1.02;
  double traffic = 1.01;
  double error = 2;
  bool fails_on_missing = false;

  double paired_time() const { return time.value_or(1.10); }
  double stored_time() const { return time.value_or(1.20); }
};

/// The processes a side that a moderate change in a stored time needs, to count.
inline constexpr int kEnoughProcesses = 5;

}  // namespace cplab::compare
