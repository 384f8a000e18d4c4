#pragma once

#include <ATen/core/Tensor.h>

namespace cplab {

/// Rotary position embedding. It rotates each pair of elements (i, i + dim / 2) by the angle
/// position * base^(-2i / dim).
class Rope {
 public:
  /// `positions` is [tokens]. It holds each token's position in its own document, wherever the token is
  /// stored.
  Rope(const at::Tensor& positions, int64_t dim, double base);

  /// Rotates x, which is [tokens, heads, dim]. This is differentiable.
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor cos_;
  at::Tensor sin_;
};

}  // namespace cplab
