#pragma once

#include <cmath>

#include "support/names.hpp"
#include "verify/diff/matrix.hpp"

/// This file says how far rounding may set two correct runs apart, when there is no float64 reference. An
/// element matches if |tested - reference| <= relative_tolerance * typical_size + atol.
namespace cplab::diff {

/// From the finest to the coarsest.
enum class Precision { exact, float64, float32, float16, bfloat16 };
inline Names names_of(Precision /*tag*/) {
  return {"exact", "float64", "float32", "float16", "bfloat16"};
}

/// Returns the precision that values of the `stored` precision were rounded to. That may be coarser: NumPy
/// has no bfloat16, so such values are saved as float32, and are recognised by their zero low bits.
Precision precision_of(const Matrix& values, Precision stored);

/// Returns whether a 16-bit type holds all of a few values exactly.
bool fits_in(const Matrix& values, Precision sixteen_bits);

/// A CP run may be this many times as far from the reference as the control is.
inline constexpr double kControlMargin = 3;

/// A control that is this far off in norm would, with its margin, excuse anything.
inline constexpr double kUselessControl = 1 / kControlMargin;

/// Returns the fraction of an element's `typical_size` that rounding may reach.
double relative_tolerance(Precision precision);

/// Returns the larger number, or `other` if either is NaN. Unlike std::max, it compiles to no branch.
inline double larger(double one, double other) {
  return one > other ? one : other;
}

/// Returns |value|, or 0 for the values that say nothing about their neighbours. Those are NaNs,
/// infinities, and magnitudes above 1e30, which masks use in place of minus infinity.
inline double ordinary_size(double value) {
  return std::abs(value) <= 1e30 ? std::abs(value) : 0;
}

/// Returns the typical size of each element of a reference x, which is [tokens, features]:
///
///   size[t, f] = max(|x[t, f]|, T[t], F[f], T[t] * F[f] / A)
///
/// T[t] is the root mean square of token t's values, F[f] is that of feature f's, and A is that of T. In each
/// of these, a value counts as at most 16 times the median of the nonzero values. The rounding error of a sum
/// follows the size of its terms, however small the sum comes out, which is why the neighbours count. The cap
/// keeps one huge token or channel from excusing errors in all the others.
Matrix typical_size(const Matrix& reference);

}  // namespace cplab::diff
