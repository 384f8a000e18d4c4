#pragma once

#include <torch/csrc/autograd/autograd.h>

#include <functional>

#include "kernels/autograd.hpp"

namespace cplab::reference {

/// Runs `body` without keeping its intermediate tensors, and runs it again for the backward pass.
inline at::Tensor recomputed(const Tensors& inputs, const std::function<at::Tensor(const Tensors&)>& body) {
  Tensors detached;
  for (const at::Tensor& input : inputs) detached.push_back(input.detach());
  return attach_pullback(body(detached), inputs, [=](const at::Tensor& grad) {
    const at::AutoGradMode tracked(true);
    for (const at::Tensor& leaf : detached) leaf.requires_grad_();
    return torch::autograd::grad({body(detached)}, detached, {grad});
  });
}

}  // namespace cplab::reference
