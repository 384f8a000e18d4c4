#pragma once

#include <ATen/core/Tensor.h>

#include "support/arithmetic.hpp"

namespace cplab {

/// Attention over some of the keys. out: [tokens, heads, dim]; lse: [tokens, heads], the log of each
/// row's softmax denominator, which is all that it takes to combine two of these exactly.
struct Partial {
  at::Tensor out;
  at::Tensor lse;

  /// The result of seeing no key, in float32: zeros, with lse = -inf.
  static Partial empty(const at::Tensor& queries);

  /// A view of some tokens.
  Partial rows(Range range) const {
    return {out.narrow(0, range.begin, range.count), lse.narrow(0, range.begin, range.count)};
  }
};

/// Folds one block of attention into the running result, in place and in one pass. `running` is
/// float32 with a last stride of 1. A row that saw no key has lse = -inf and changes nothing.
void merge_block(const Partial& running, const Partial& block);

}  // namespace cplab
