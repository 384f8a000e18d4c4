#pragma once

#include <string>
#include <vector>

#include "reports/results.hpp"
#include "verify/diff/symptoms.hpp"

namespace cplab::diff {

/// In the order in which a step computes them.
enum class Role { forward, loss, gradient };

Role role_of(const Json& difference);

/// Mismatched tensors that are wrong in the same way.
struct LikeTensors {
  Symptom symptom;
  std::string detail;  ///< What its sentence says beyond the symptom, such as the layout or the factor.
  std::optional<double> factor;
  Results members;  ///< In the order of the dump.
};

/// Groups the mismatches. The group that is likeliest to be the cause of the others comes first.
std::vector<LikeTensors> group_mismatches(const Results& differences, int cp);

/// Returns the member of a group that the step computes first.
const Json& earliest_of(const LikeTensors& group);

}  // namespace cplab::diff
