#include "verify/subjects/outcome.hpp"

#include "support/wording.hpp"

namespace cplab::subjects {

bool have_same_symptom(const TrialOutcome& one, const TrialOutcome& other) {
  if (one.verdict != other.verdict || one.flaw != other.flaw || one.is_lost != other.is_lost) return false;
  if (one.verdict == Verdict::wrong || one.is_lost) return one.explanation == other.explanation;
  return one.source == other.source && wording_of(one.message) == wording_of(other.message);
}

}  // namespace cplab::subjects
