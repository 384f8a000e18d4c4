#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/compare/gate.hpp"
#include "reports/report.hpp"
#include "support/names.hpp"

namespace cplab::compare {

enum class Verdict { same, better, worse, noisy, added, missing };
inline Names names_of(Verdict /*tag*/) {
  return {"same", "better", "worse", "noisy", "new", "missing"};
}

/// The old and the new value of one metric of one row or case.
struct Comparison {
  std::string name;
  std::string metric;
  Json before;
  Json after;
  std::optional<double> ratio;  ///< New / old. It is absent for text, and if the old value was 0.
  Verdict verdict = Verdict::same;
  std::string note;
  std::string disturbed;  ///< For a time, the side that was disturbed: "old", "new", "both" or none.
};

using Comparisons = std::vector<Comparison>;

/// Returns `worse` if ratio > limit, `better` if ratio < 1 / limit, and otherwise `same`.
Verdict verdict_by(double ratio, double limit);

/// Marks a change as `noisy`, with the reason. It is still reported, but does not fail the comparison.
void doubt(Comparison& comparison, const std::string& why);

/// Adds the comparisons to the report, which fails if any is `worse` or, if the gate says so, `missing`.
void record(const Comparisons& comparisons, const Gate& gate, Report& report);

}  // namespace cplab::compare
