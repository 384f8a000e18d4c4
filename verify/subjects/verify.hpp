#pragma once

#include <string>
#include <vector>

#include "reports/report.hpp"
#include "verify/subjects/known.hpp"
#include "verify/subjects/shapes.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::subjects {

struct Verification {
  std::vector<std::string> offers;  ///< The offers to test. An empty list means all.
  /// Trials to run in place of the planned ones, each as [[SUBJECT/]OFFER/]SHAPE.
  std::vector<std::string> trials;
  ShapeChoice shapes;
  Known known;
  bool shrinks = true;
  bool fail_on_skip = false;
  bool quiet = false;
  std::vector<std::string> rerun;  ///< The command that reruns a failure, without its --trial flags.
};

/// Starts the subject and describes it in the report's environment. If the subject fails before its greeting,
/// this adds that failure as the only result and returns false.
bool introduce(Subject& subject, Report& report);

/// Returns the subject's offers that are `named`, or all of them if none is. It throws an InputError for a
/// name that the subject does not offer.
std::vector<Offer> chosen_offers(Subject& subject, const std::vector<std::string>& named);

/// Adds a result for each trial. Returns false if the subject did not start.
bool verify(Subject& subject, Verification request, Report& report);

}  // namespace cplab::subjects
