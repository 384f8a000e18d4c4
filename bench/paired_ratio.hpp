#pragma once

#include <array>
#include <optional>
#include <vector>

namespace cplab::bench {

/// The ratio of two times that were sampled in turn, once in each round.
struct PairedRatio {
  double median;  ///< The median of the rounds' ratios, in which changes in the machine's speed cancel.

  /// Two of the rounds' ratios, between which the true median lies with a probability of at least 95%,
  /// however the ratios are distributed. That takes 6 rounds. With fewer it is their range, and with one it
  /// is absent.
  std::optional<std::array<double, 2>> interval;
};

/// Returns the ratio of scale x numerators[i] to denominators[i]. Neither may be empty, and samples without a
/// partner are left out.
PairedRatio paired_ratio(const std::vector<double>& numerators, const std::vector<double>& denominators,
                         double scale = 1);

}  // namespace cplab::bench
