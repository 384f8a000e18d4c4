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

/// One metric of one row or case.
struct Comparison {
  std::string name;
  std::string metric;
  Json before;
  Json after;
  std::optional<double> ratio;  ///< None for what is no number, or was 0.
  Verdict verdict = Verdict::same;
  std::string note;
};

using Comparisons = std::vector<Comparison>;

/// `worse` above `limit`, and `better` below its inverse.
Verdict verdict_by(double ratio, double limit);

/// Leaves a change on record without its failing the gate.
void doubt(Comparison& comparison, const std::string& why);

void record(const Comparisons& comparisons, const Gate& gate, Report& report);

}  // namespace cplab::compare
