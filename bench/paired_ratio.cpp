#include "bench/paired_ratio.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

/// Each of `count` samples falls below the true median with probability 1/2, so the number that do is
/// binomial. This returns the largest k for which at most k do so with a probability of 2.5% or less.
size_t samples_outside_interval(size_t count) {
  const auto n = static_cast<double>(count);
  double log_probability = -n * std::numbers::ln2;
  double tail = 0;
  size_t k = 0;
  for (; (tail += std::exp(log_probability)) <= 0.025; ++k)
    log_probability += std::log((n - static_cast<double>(k)) / static_cast<double>(k + 1));
  return k == 0 ? 0 : k - 1;
}

}  // namespace

PairedRatio paired_ratio(const std::vector<double>& numerators, const std::vector<double>& denominators,
                         double scale) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(numerators.size(), denominators.size()); ++i)
    ratios.push_back(scale * numerators[i] / denominators[i]);
  std::ranges::sort(ratios);
  if (ratios.size() == 1) return {ratios.front()};
  const size_t outside = samples_outside_interval(ratios.size());
  return {median(ratios), std::array{ratios[outside], ratios[ratios.size() - 1 - outside]}};
}

}  // namespace cplab::bench
