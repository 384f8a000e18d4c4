#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/progress.hpp"
#include "verify/subjects/verify.hpp"

namespace cplab::subjects {

/// The members of a trial's result that tell what happened.
Json outcome_json(const TrialOutcome& outcome);

/// Runs the trials of one offer, and follows each new failure up until its rerun is small and fails too.
class Examination {
 public:
  Examination(Subject& subject, const Offer& offer, Verification& request, const std::vector<Case>& cases)
      : subject_(&subject), offer_(&offer), request_(&request), cases_(&cases) {}

  std::string name_of(const TrialSpec& spec) const;
  Json result_of(const PlannedTrial& planned, Progress& progress);

  /// Trials were skipped, and none had passed.
  bool was_given_up_untested() const { return has_skipped_ && slowest_pass_ == 0; }

 private:
  using Trials = std::vector<TrialSpec>;

  TrialOutcome run(const TrialSpec& spec, double timeout_seconds);
  TrialOutcome first_run(const TrialSpec& spec);

  /// Failures of one bug soon come to the same small trials, so each is run only once.
  const TrialOutcome& run_alone(const TrialSpec& spec, double timeout_seconds);

  /// How long to wait in a run that looks for this outcome again.
  double patience_for(const TrialOutcome& outcome) const;

  /// Adds to `result` what it finds, and returns the trials that show the failure.
  Trials follow_up(const TrialSpec& spec, const TrialOutcome& outcome, Json& result, Progress& progress);
  Trials needed_before(const TrialSpec& spec, const TrialOutcome& outcome);
  TrialSpec shrink(const TrialSpec& spec, const TrialOutcome& outcome);

  Subject* subject_;
  const Offer* offer_;
  Verification* request_;
  const std::vector<Case>* cases_;
  std::map<std::string, TrialOutcome> alone_;  ///< From a fresh state, by name.
  Trials history_;                             ///< The planned ones since the last fresh state.
  int losses_ = 0;
  bool has_answered_ = false;
  bool has_skipped_ = false;
  double slowest_pass_ = 0;
};

}  // namespace cplab::subjects
