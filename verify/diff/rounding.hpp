#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "support/names.hpp"

/// How far two honest runs may lie apart, when there is no float64 reference to ask.
namespace cplab::diff {

/// From the finest to the coarsest.
enum class Precision { exact, float64, float32, float16, bfloat16 };
inline Names names_of(Precision /*tag*/) {
  return {"exact", "float64", "float32", "float16", "bfloat16"};
}

/// The coarsest that any of them was rounded to. That may be coarser than its type: NumPy has no bfloat16,
/// so such values are saved as float32, and are known by their empty low bits.
Precision precision_of(const std::vector<at::Tensor>& tensors);

/// The share of an element's `typical_size` that rounding may reach.
double relative_tolerance(Precision precision);

/// Magnitudes, with 0 for what says nothing of its neighbours: NaNs, infinities, and the lowest finite
/// number, which stands for minus infinity in masks.
at::Tensor ordinary_sizes(const at::Tensor& values);

/// For each element of [tokens, features]: the largest of its own size, its token's and its feature's root
/// mean square, and what those two would make it together. A sum's rounding goes with the size of its terms,
/// however small it comes out; but one large token or channel must not excuse the rest.
at::Tensor typical_size(const at::Tensor& reference);

}  // namespace cplab::diff
