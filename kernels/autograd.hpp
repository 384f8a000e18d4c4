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

/// The backward function of several results. It takes a gradient for each of them.
using JointPullback = std::function<Tensors(const Tensors& grads)>;

/// Makes several results differentiable together, as `attach_pullback` does for one.
Tensors attach_joint_pullback(const Tensors& results, const Tensors& inputs, JointPullback pullback);

/// One call of a differentiable function in the middle of an operator that has a hand-written pullback. The
/// call gets an autograd graph of its own, which that pullback runs at the point where it has the gradient.
class Subgraph {
 public:
  /// Calls `function` on `input`. It records the graph only if `records` is true.
  Subgraph(const at::Tensor& input, bool records,
           const std::function<at::Tensor(const at::Tensor&)>& function);

  at::Tensor result() const { return result_.detach(); }

  /// Takes the gradient of the result, and returns the gradient of the input. Call it at most once.
  at::Tensor pull_back(const at::Tensor& grad) const;

 private:
  at::Tensor input_;
  at::Tensor result_;
};

/// Returns whether autograd would record an operation on these tensors, any of which may be undefined.
bool needs_gradient(const Tensors& inputs);

/// Hides the operations of a scope from autograd.
using Untracked = at::NoGradGuard;

}  // namespace cplab
