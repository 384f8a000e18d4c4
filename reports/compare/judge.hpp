#pragma once

#include "reports/compare/comparison.hpp"
#include "reports/conditions.hpp"

namespace cplab::compare {

/// Compares what is the same in every run of one build: statuses, verdicts, memory, traffic and error.
class Judge {
 public:
  Judge(const Gate& gate, const Json& old_environment, const Json& new_environment);

  /// What differs between the two environments. None of it fails the gate.
  Comparisons conditions() const;

  /// Of two rows, or two cases, of one name.
  Comparisons results(const Json& before, const Json& after) const;

  /// Why two rows' times say nothing of the code, if they do not.
  std::optional<std::string> timing_skip_reason(const Json& before, const Json& after) const;

 private:
  bool differs_in(Difference::Kind kind) const;
  void add_numbers(Comparisons& found, const std::string& name, const Json& before, const Json& after) const;

  Gate gate_;
  std::vector<Difference> differences_;
};

/// For a row or a case that only one side has. One that is new and fails is `worse`.
Comparison vanished(const Json& result);
Comparison appeared(const Json& result);

/// Throws an InputError unless the sides have a result in common: such a gate would pass whatever happened.
void require_overlap(bool overlaps);

/// The `comparison` of a report's environment.
Json describe(const Gate& gate, bool paired, const std::string& old_source, const std::string& new_source);

}  // namespace cplab::compare
