#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

namespace cplab {

/// The inputs of y = x1 * conv(x2 * v), or their gradients; each [channels, slots]. For a convolution
/// without gates, x1 and x2 are undefined.
struct Gated {
  at::Tensor x1;
  at::Tensor x2;
  at::Tensor v;

  at::Tensor input() const { return x2.defined() ? x2 * v : v; }
  at::Tensor gate(const at::Tensor& convolved) const { return x1.defined() ? x1 * convolved : convolved; }
};

}  // namespace cplab
