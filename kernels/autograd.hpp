#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

#include <functional>

#include "kernels/tensors.hpp"

namespace cplab {

/// From the gradient of a result to the gradient of each input, undefined where there is none.
using Pullback = std::function<Tensors(const at::Tensor& grad)>;

/// Makes `result`, which was computed from `inputs` out of autograd's sight, differentiable in them.
/// Inputs may be undefined. `pullback` runs at most once, and is then destroyed with what it captured.
at::Tensor attach_pullback(const at::Tensor& result, const Tensors& inputs, Pullback pullback);

/// Hides the operations of a scope from autograd.
using Untracked = at::NoGradGuard;

}  // namespace cplab
