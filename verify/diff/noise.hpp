#pragma once

#include <functional>
#include <optional>

#include "verify/diff/explain.hpp"
#include "verify/diff/rounding.hpp"

/// Rounding or a bug? A deep model amplifies rounding, its gradients tenfold and more, so no fixed tolerance
/// tells them apart. This weighs the errors that are past one.
namespace cplab::diff {

struct Tolerance {
  double relative;  ///< A share of an element's typical size.
  double factor;    ///< How far from 1 a factor on all of them may be.

  /// Rounding leans to neither side, so a factor shows long before single elements do.
  static Tolerance of(double relative) { return {relative, relative / 8}; }
};

struct Evidence {
  std::function<Explanation(Tolerance)> compare;
  Precision precision;
  std::optional<double> told;          ///< The user's relative tolerance, which is held to the letter.
  std::optional<Explanation> control;  ///< A second honest run against the reference, at a tolerance of 1.
};

struct Judgement {
  Explanation found;
  double tolerance;              ///< The relative one at which that was found.
  bool may_be_rounding = false;  ///< A mismatch that rounding may have grown to, or that a bug may hide in.
};

Judgement weigh(const Evidence& evidence);

}  // namespace cplab::diff
