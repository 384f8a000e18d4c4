#include "reports/compare/comparison.hpp"

namespace cplab::compare {

Verdict verdict_by(double ratio, double limit) {
  if (ratio > limit) return Verdict::worse;
  return ratio * limit < 1 ? Verdict::better : Verdict::same;
}

void doubt(Comparison& comparison, const std::string& why) {
  if (comparison.verdict == Verdict::same || comparison.verdict == Verdict::noisy) return;
  comparison.verdict = Verdict::noisy;
  comparison.note = why;
}

void record(const Comparisons& comparisons, const Gate& gate, Report& report) {
  for (const Comparison& one : comparisons) {
    Json result{{"type", "comparison"},
                {"name", one.name},
                {"metric", one.metric},
                {"old", one.before},
                {"new", one.after},
                {"ratio", or_null(one.ratio)},
                {"verdict", name_of(one.verdict)}};
    if (!one.note.empty()) result["note"] = one.note;
    if (!one.disturbed.empty()) result["disturbed"] = one.disturbed;
    report.add(result,
               one.verdict == Verdict::worse || (one.verdict == Verdict::missing && gate.fails_on_missing));
  }
}

}  // namespace cplab::compare
