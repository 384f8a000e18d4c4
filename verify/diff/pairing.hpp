#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "verify/diff/placement.hpp"

namespace cplab::diff {

/// Reshapes a tensor to [size of `axis`, all other axes flattened].
at::Tensor as_rows(const at::Tensor& tensor, int64_t axis);

/// A reference and the tensor under test, with the tested tensor's slots matched to the reference's tokens.
struct Pairing {
  at::Tensor reference;  ///< [tokens, features], in float32 or float64.
  at::Tensor tolerance;  ///< The absolute tolerance of each element of the reference.
  Documents documents;

  /// [slots, features] in the reference's type, with one rank's shard after another. If `is_gathered`, the
  /// rows should already be in the reference's order.
  at::Tensor tested;
  Scheme scheme;
  Placement placement;
  bool is_gathered = false;

  /// A factor this far from 1 is a mismatch, even if no element is past its tolerance.
  double factor_tolerance = 1;

  int cp() const { return static_cast<int>(placement.tokens.size()); }
};

/// Returns |values - reference| / tolerance for each element. Equal infinities give 0, and a NaN gives
/// infinity.
at::Tensor shares_of_tolerance(const at::Tensor& values, const at::Tensor& reference,
                               const at::Tensor& tolerance);

/// A pairing laid out token by token. Each of these tensors has one row for each token of the reference.
struct Rows {
  explicit Rows(const Pairing& pairing);

  at::Tensor values;  ///< The tested values, or the reference's for a token that no rank holds.
  /// The rank that holds the token. It is -1 for padding and for a token that no rank holds.
  at::Tensor ranks;
  at::Tensor slots;   ///< The token's slot on its rank.
  at::Tensor shares;  ///< The largest error / tolerance among the token's elements.

  std::vector<int64_t> missing;  ///< The real tokens that no rank holds.
  std::vector<int64_t> wrong;    ///< The tokens that some rank holds, and that exceed their tolerance.

  int rank_of(int64_t token) const { return ranks[token].item<int>(); }
};

/// Returns the indices at which a one-dimensional mask is true.
std::vector<int64_t> where_true(const at::Tensor& mask);

}  // namespace cplab::diff
