#pragma once

#include "reports/compare/comparison.hpp"
#include "reports/conditions.hpp"

namespace cplab::compare {

/// Compares the metrics that do not vary between runs of one build: status, verdict, memory, traffic and
/// error.
class Judge {
 public:
  Judge(const Gate& gate, const Json& old_environment, const Json& new_environment);

  /// Returns the differences between the two environments. None of them fails the comparison.
  Comparisons conditions() const;

  /// Compares two rows, cases, trials or dumped tensors that have the same name.
  Comparisons results(const Json& before, const Json& after) const;

  bool differs_in(Difference::Kind kind) const;

  /// Returns true if the hardware or the way in which the ranks were run differs.
  bool machines_differ() const;

 private:
  void add_numbers(Comparisons& found, const std::string& name, const Json& before, const Json& after) const;

  Gate gate_;
  std::vector<Difference> differences_;
};

/// These describe a result that only the old side, or only the new side, has. A new result that fails is
/// `worse`.
Comparison vanished(const Json& result);
Comparison appeared(const Json& result);

/// Throws an InputError if the two sides have no result in common, because that comparison could never fail.
void require_overlap(bool overlaps);

/// Returns the `comparison` member of a report's environment, which records the method and the thresholds.
Json describe(const Gate& gate, bool paired, const std::string& old_source, const std::string& new_source);

}  // namespace cplab::compare
