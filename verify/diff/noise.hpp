#pragma once

#include <functional>
#include <optional>

#include "verify/diff/explain.hpp"
#include "verify/diff/rounding.hpp"

/// This file decides whether the errors that exceed the tolerance are rounding or a bug. No fixed tolerance
/// can, because a deep model amplifies rounding, tenfold or more in its gradients.
namespace cplab::diff {

struct Tolerance {
  double relative;  ///< A fraction of an element's typical size.
  double factor;    ///< How far from 1 a common factor on all elements may be.

  /// Rounding errors average out, so a common factor can be held to an eighth of the tolerance of one
  /// element.
  static Tolerance of(double relative) { return {relative, relative / 8}; }
};

struct Evidence {
  std::function<Explanation(Tolerance)> compare;
  Precision precision;
  std::optional<double> told;  ///< The user's --rtol, which is applied exactly.
  /// The control run compared with the reference, at a relative tolerance of 1.
  std::optional<Explanation> control;
  Precision run;        ///< What the whole run computed in, which may be coarser than this tensor.
  bool has_few_values;  ///< Whether it is a loss or the like: a few values, and no tokens.
  double loss_noise;    ///< The relative error that the control's other tensors allow such a value.
};

struct Judgement {
  Explanation found;
  double tolerance;              ///< The relative tolerance at which `found` was obtained.
  bool may_be_rounding = false;  ///< Whether the mismatch could be either amplified rounding or a small bug.
  /// A sentence that suggests a coarser --dtype. It is shown unless other tensors speak against it.
  std::string hint;
};

Judgement weigh(const Evidence& evidence);

}  // namespace cplab::diff
