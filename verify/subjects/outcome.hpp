#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/json_text.hpp"
#include "support/names.hpp"

namespace cplab::subjects {

/// The verdicts of a trial, from the best to the worst. `garbled` means that an answer broke the protocol.
enum class Verdict { pass, refused, unsupported, skipped, garbled, crash, hang, wrong };
inline Names names_of(Verdict /*tag*/) {
  return {"pass", "refused", "unsupported", "skipped", "garbled", "crash", "hang", "wrong"};
}

/// What a wrong result got wrong.
enum class Flaw {
  none,
  shapes,
  tokens,
  layout,
  labels,
  positions,
  masks,
  metadata,
  forward,
  backward,
  nan,
  loss
};
inline Names names_of(Flaw /*tag*/) {
  return {"none",  "shapes",   "tokens",  "layout",   "labels", "positions",
          "masks", "metadata", "forward", "backward", "nan",    "loss"};
}

/// What came of one trial.
struct TrialOutcome {
  Verdict verdict = Verdict::pass;
  std::string message;
  Flaw flaw = Flaw::none;
  std::optional<int> rank;
  std::optional<int64_t> token;  ///< The token's index among the real tokens of all documents.
  std::string tensor;
  std::string source;             ///< The subject's own line of code.
  Json numbers = Json::object();  ///< Further fields for the report.

  /// For a wrong training step, the names of the known bugs that predict its result. See causes.hpp.
  std::vector<std::string> explanation;

  /// Whether the subject gave no answer at all, which makes this outcome slow to obtain again.
  bool is_lost = false;

  /// After a timed step, how long each rank took.
  std::vector<double> seconds;

  /// After a timed step, the longest that any rank says it waited for a core.
  double queued_seconds = 0;
};

/// Correct code may refuse an awkward trial with a clear error, so a refusal is a failure only for an
/// ordinary trial.
inline bool is_failure(Verdict verdict, bool is_awkward) {
  return verdict > Verdict::skipped || (verdict == Verdict::refused && !is_awkward);
}

/// Whether two failures at different sizes look like the same bug.
bool have_same_symptom(const TrialOutcome& one, const TrialOutcome& other);

}  // namespace cplab::subjects
