#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "support/names.hpp"

/// This file says how far rounding may set two correct runs apart, when there is no float64 reference. An
/// element matches if |tested - reference| <= relative_tolerance * typical_size + atol.
namespace cplab::diff {

/// From the finest to the coarsest.
enum class Precision { exact, float64, float32, float16, bfloat16 };
inline Names names_of(Precision /*tag*/) {
  return {"exact", "float64", "float32", "float16", "bfloat16"};
}

/// Returns the coarsest precision that any of the tensors was rounded to. That may be coarser than its dtype:
/// NumPy has no bfloat16, so such values are saved as float32, and are recognised by their zero low bits.
Precision precision_of(const std::vector<at::Tensor>& tensors);

/// Returns the fraction of an element's `typical_size` that rounding may reach.
double relative_tolerance(Precision precision);

/// Returns |values|, with 0 in place of values that say nothing about their neighbours. Those are NaNs,
/// infinities, and magnitudes above 1e30, which masks use in place of minus infinity.
at::Tensor ordinary_sizes(const at::Tensor& values);

/// Returns the typical size of each element of a reference x, which is [tokens, features]:
///
///   size[t, f] = max(|x[t, f]|, T[t], F[f], T[t] * F[f] / A)
///
/// T[t] is the root mean square of token t's values, F[f] is that of feature f's, and A is that of T. In each
/// of these, a value counts as at most 16 times the median of the nonzero values. The rounding error of a sum
/// follows the size of its terms, however small the sum comes out, which is why the neighbours count. The cap
/// keeps one huge token or channel from excusing errors in all the others.
at::Tensor typical_size(const at::Tensor& reference);

}  // namespace cplab::diff
