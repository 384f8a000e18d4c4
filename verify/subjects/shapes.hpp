#pragma once

#include <string>
#include <vector>

#include "repro/case.hpp"
#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

struct PlannedTrial {
  TrialSpec spec;
  std::vector<std::string> cases;  ///< Whose shape it has.
};

struct ShapeChoice {
  std::vector<int> cps;  ///< If empty: any for sharding, and 2, 3 and 4 for operators.
  int64_t draws = 24;
  int64_t seed = 0;
};

/// Plain shapes, the catalogue's and generated ones, each once. An operator's are in the order of CP size,
/// since each takes a new process group. No name depends on anything but the choice and the offer's layout.
std::vector<PlannedTrial> plan_trials(const Offer& offer, const std::vector<Case>& cases,
                                      const ShapeChoice& choice);

}  // namespace cplab::subjects
