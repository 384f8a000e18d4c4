#pragma once

#include <functional>

#include "verify/subjects/trial_spec.hpp"

namespace cplab::subjects {

/// Searches greedily from `spec` for the smallest trial for which `still_fails` is true. It reduces the ranks
/// first, then the tokens, the documents and the other sizes. It keeps CP above 1 and never makes an ordinary
/// trial awkward, so that the original failure is not replaced by a legitimate refusal.
TrialSpec shrink_trial(TrialSpec spec, const Offer& offer,
                       const std::function<bool(const TrialSpec&)>& still_fails);

}  // namespace cplab::subjects
