#pragma once

#include <functional>

#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

/// The smallest trial that a greedy search reaches from `spec` through trials that `still_fails`: by ranks,
/// tokens, documents, and then the rest. It keeps CP above 1, and an ordinary trial ordinary, so that one
/// failure does not slide into the refusal of another.
TrialSpec shrink_trial(TrialSpec spec, const Offer& offer,
                       const std::function<bool(const TrialSpec&)>& still_fails);

}  // namespace cplab::subjects
