#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

#include <functional>

#include "kernels/tensors.hpp"

namespace cplab {

/// A backward function. It takes the gradient of a result and returns the gradient of each input, or an
/// undefined tensor for an input that has none.
using Pullback = std::function<Tensors(const at::Tensor& grad)>;

/// Makes `result`, which was computed from `inputs` without autograd, differentiable in them. Inputs may be
/// undefined. `pullback` runs at most once, and is then destroyed along with whatever it captured.
at::Tensor attach_pullback(const at::Tensor& result, const Tensors& inputs, Pullback pullback);

/// Hides the operations of a scope from autograd.
using Untracked = at::NoGradGuard;

}  // namespace cplab
