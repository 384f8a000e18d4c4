#pragma once

#include <optional>

namespace cplab::compare {

/// How much worse a result may get, as new / old. docs/nightly.md has the measurements behind the defaults.
struct Gate {
  std::optional<double> time;  ///< The limit for one row's time. The functions below give its defaults.
  double all_rows = 1.5;       ///< The limit for the median row's time in stored reports.
  double noise = 2;            ///< A time from too few processes is only `noisy` below this ratio.
  double memory = 1.02;
  double traffic = 1.01;
  double error = 2;
  bool fails_on_missing = false;

  double paired_time() const { return time.value_or(1.10); }
  double stored_time() const { return time.value_or(1.20); }
};

/// A change in a stored time that is below `Gate::noise` counts only if each side was measured in at least
/// this many processes.
inline constexpr int kEnoughProcesses = 5;

}  // namespace cplab::compare
