#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reports/report.hpp"
#include "verify/subjects/known.hpp"
#include "verify/subjects/shapes.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::subjects {

/// Runs a trial of a split or an operator. cplab judges those with LibTorch, so the engine provides this.
using TensorTrialRunner = std::function<TrialOutcome(const TrialCall&)>;

struct Verification {
  TensorTrialRunner run_tensor_trial;
  /// If this is set, it saves the script of a finding under a name such as "trainer-cp-padding-ignored", and
  /// returns the file's path.
  std::function<std::string(const std::string& name, const std::string& script)> save;
  std::vector<std::string> offers;  ///< The offers to test. An empty list means the usual ones.
  /// Trials to run in place of the planned ones, each as [[SUBJECT/]OFFER/]SHAPE.
  std::vector<std::string> trials;
  ShapeChoice shapes;
  Known known;
  bool shrinks = true;
  bool fail_on_skip = false;
  bool quiet = false;
  std::vector<std::string> rerun;  ///< The command that reruns a failure, without its --trial flags.
};

/// Returns the offer in a trial's name, or nothing if `trial` is only a shape.
std::optional<std::string> offer_in(std::string_view trial);

/// Starts the subject and describes it in the report's environment. If the subject fails before its greeting,
/// this adds that failure as the only result and returns false.
bool introduce(Subject& subject, Report& report);

/// Returns the subject's offers that are `named`, or all of them if none is. It throws an InputError for a
/// name that the subject does not offer.
std::vector<Offer> chosen_offers(Subject& subject, const std::vector<std::string>& named);

/// Adds a result for each trial. Returns false if the subject did not start.
bool verify(Subject& subject, Verification request, Report& report);

}  // namespace cplab::subjects
