#pragma once

#include <string>
#include <vector>

#include "reports/report.hpp"
#include "verify/subjects/known.hpp"
#include "verify/subjects/shapes.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::subjects {

struct Verification {
  std::vector<std::string> offers;  ///< None means all.
  std::vector<std::string> trials;  ///< [[SUBJECT/]OFFER/]SHAPE, in place of those that are planned.
  ShapeChoice shapes;
  Known known;
  bool shrinks = true;
  bool fail_on_skip = false;
  bool quiet = false;
  std::vector<std::string> rerun;  ///< The words of a command, less --trial.
};

/// Notes the subject in the report's environment. If it does not get so far as to greet, adds that as the
/// only result, and returns false.
bool introduce(Subject& subject, Report& report);

/// Those of the subject's that are `named`, or all. Throws an InputError for one that it lacks.
std::vector<Offer> chosen_offers(Subject& subject, const std::vector<std::string>& named);

/// Adds a result for each trial. Returns false if the subject did not start.
bool verify(Subject& subject, Verification request, Report& report);

}  // namespace cplab::subjects
