#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace cplab {

/// Returns the sorted values' element at index share x (size - 1), interpolating linearly between two
/// neighbours. `values` must not be empty.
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

/// Returns the median of numerators[i] / denominators[i]. If each pair was measured back to back, changes in
/// the machine's speed cancel.
inline double median_ratio(const std::vector<double>& numerators, const std::vector<double>& denominators) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(numerators.size(), denominators.size()); ++i)
    ratios.push_back(numerators[i] / denominators[i]);
  return median(ratios);
}

}  // namespace cplab
