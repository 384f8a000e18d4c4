#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace cplab {

/// The value that a `share` of `values` lie below, between neighbours if need be. There must be one.
inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const double weight = place - std::floor(place);
  return (1 - weight) * values.at(static_cast<size_t>(place)) +
         weight * values.at(static_cast<size_t>(std::ceil(place)));
}

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

/// The median of the ratios of samples that were taken side by side, which cancels the machine's drift.
inline double median_ratio(const std::vector<double>& numerators, const std::vector<double>& denominators) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(numerators.size(), denominators.size()); ++i)
    ratios.push_back(numerators[i] / denominators[i]);
  return median(ratios);
}

}  // namespace cplab
