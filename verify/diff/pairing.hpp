#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "verify/diff/placement.hpp"

namespace cplab::diff {

/// [size of `axis`, all the rest]
at::Tensor as_rows(const at::Tensor& tensor, int64_t axis);

/// A reference and the tensor under test, with the slots of the one matched to the tokens of the other.
struct Pairing {
  at::Tensor reference;  ///< [tokens, features], in float32 or float64.
  at::Tensor tolerance;  ///< Of each of those elements.
  Documents documents;

  /// [slots, features] in the same type: one rank's shard after another. If `is_gathered`, they are instead
  /// meant to be in the reference's order already.
  at::Tensor tested;
  Scheme scheme;
  Placement placement;
  bool is_gathered = false;

  /// A factor this far from 1 is a mismatch, even if no element is past its tolerance.
  double factor_tolerance = 1;

  int cp() const { return static_cast<int>(placement.tokens.size()); }
};

/// How far each of `values` is from `reference`, as a share of `tolerance`. Equal infinities agree, and a NaN
/// is infinitely far from anything.
at::Tensor shares_of_tolerance(const at::Tensor& values, const at::Tensor& reference,
                               const at::Tensor& tolerance);

/// A pairing token by token. Each tensor has a row for each of the reference's.
struct Rows {
  explicit Rows(const Pairing& pairing);

  at::Tensor values;  ///< The tested ones. Where there are none, the reference's.
  at::Tensor ranks;   ///< -1 for padding, and for a token that no rank holds.
  at::Tensor slots;   ///< On that rank.
  at::Tensor shares;  ///< The largest of the row.

  std::vector<int64_t> missing;  ///< The real tokens that no rank holds.
  std::vector<int64_t> wrong;    ///< Those that are held, and past their tolerance.

  int rank_of(int64_t token) const { return ranks[token].item<int>(); }
};

/// The indices at which a mask of one axis is true.
std::vector<int64_t> where_true(const at::Tensor& mask);

}  // namespace cplab::diff
