#pragma once

#include <ATen/core/Tensor.h>

namespace cplab {

/// Rotary position embedding, which turns element i with element i + dim / 2.
class Rope {
 public:
  /// positions: [tokens], each token's position in its own document, wherever it is stored.
  Rope(const at::Tensor& positions, int64_t dim, double base);

  /// x: [tokens, heads, dim]. Differentiable.
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor cos_;
  at::Tensor sin_;
};

}  // namespace cplab
