#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/progress.hpp"
#include "verify/subjects/verify.hpp"

namespace cplab::subjects {

/// Returns the fields of a trial's result that say what happened.
Json outcome_json(const TrialOutcome& outcome);

/// Runs the trials of one offer. For each new failure, it looks for a small trial that shows the same failure
/// when it is rerun.
class Examination {
 public:
  Examination(Subject& subject, const Offer& offer, Verification& request, const std::vector<Case>& cases)
      : subject_(&subject), offer_(&offer), request_(&request), cases_(&cases) {}

  std::string name_of(const TrialSpec& spec) const;
  Json result_of(const PlannedTrial& planned, Progress& progress);

  /// Whether trials were skipped before any had passed.
  bool was_given_up_untested() const { return has_skipped_ && slowest_pass_ == 0; }

 private:
  using Trials = std::vector<TrialSpec>;

  /// Without `explains`, a wrong step's cause is not looked for.
  TrialOutcome run(const TrialSpec& spec, double timeout_seconds, bool explains = true);
  TrialOutcome first_run(const TrialSpec& spec);

  /// Runs a trial on a freshly restarted subject. The outcome is cached, because the failures of one bug soon
  /// shrink to the same small trials. `expected` is the outcome that the run tries to get again.
  const TrialOutcome& run_alone(const TrialSpec& spec, const TrialOutcome& expected);

  /// Returns the timeout for a run that tries to get this outcome again.
  double patience_for(const TrialOutcome& outcome) const;

  /// Checks whether a failure also happens alone, and shrinks it if so. It adds what it learns to `result`,
  /// and returns the trials that show the failure.
  Trials follow_up(const TrialSpec& spec, const TrialOutcome& outcome, Json& result, Progress& progress);
  Trials needed_before(const TrialSpec& spec, const TrialOutcome& outcome);
  TrialSpec shrink(const TrialSpec& spec, const TrialOutcome& outcome);

  /// Returns the small trial that an earlier step with this symptom was shrunk to, if there is one. Steps are
  /// slow, so each symptom is followed up once.
  const TrialSpec* shrunk_before(const TrialOutcome& outcome) const;

  /// Hands the script of a wrong step to `Verification::save`, and notes its path in `result`.
  void save_script(const TrialSpec& spec, const TrialOutcome& outcome, Json& result);

  Subject* subject_;
  const Offer* offer_;
  Verification* request_;
  const std::vector<Case>* cases_;
  std::map<std::string, TrialOutcome> alone_;  ///< The cache of `run_alone`, keyed by the trial's name.
  Trials history_;                             ///< The planned trials that have run since the last restart.
  std::vector<std::pair<TrialOutcome, TrialSpec>> shrunk_steps_;
  std::vector<std::pair<TrialOutcome, std::string>> scripts_;  ///< The path of each symptom's script.
  int losses_ = 0;
  bool has_answered_ = false;
  bool has_skipped_ = false;
  double slowest_pass_ = 0;
};

}  // namespace cplab::subjects
