#pragma once

#include <string>
#include <vector>

#include "repro/case.hpp"
#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

struct PlannedTrial {
  TrialSpec spec;
  std::vector<std::string> cases;  ///< The ids of the built-in cases that have this shape.
};

struct ShapeChoice {
  static constexpr int64_t kUsualDraws = 24;

  /// If this is empty, sharding gets any CP size, operators get 2, 3 and 4, and steps get 2 and 4.
  std::vector<int> cps;
  std::optional<int64_t> draws;  ///< By default kUsualDraws, or none for a slow step.
  int64_t seed = 0;
};

/// Plans the trials of an offer: some plain shapes, the shapes of the built-in cases, and random ones,
/// without duplicates. An operator's trials are sorted by CP size, because each change of size needs a new
/// process group. The trials' names depend only on `choice` and the offer's layout, so they are stable from
/// run to run.
std::vector<PlannedTrial> plan_trials(const Offer& offer, const std::vector<Case>& cases,
                                      const ShapeChoice& choice);

}  // namespace cplab::subjects
