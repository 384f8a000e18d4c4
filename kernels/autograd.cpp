#include "kernels/autograd.hpp"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <utility>

namespace cplab {
namespace {

using torch::autograd::AutogradContext;

struct Closure final : torch::CustomClassHolder {
  Tensors results;
  JointPullback pullback;
  std::vector<size_t> tracked;  // Which of the inputs want a gradient.
};

struct Attached final : torch::autograd::Function<Attached> {
  static Tensors forward(AutogradContext* context, at::TensorList /*inputs*/,
                         const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    // An alias gets the history, so a pullback that captures the result does not keep itself alive.
    Tensors aliases;
    for (const at::Tensor& result : std::exchange(closure->results, {})) aliases.push_back(result.detach());
    return aliases;
  }

  static Tensors backward(AutogradContext* context, const Tensors& grads) {
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    TORCH_CHECK(closure->pullback, "cplab's operators can be differentiated only once");
    const Tensors all = std::exchange(closure->pullback, nullptr)(grads);
    Tensors wanted;
    for (const size_t index : closure->tracked) wanted.push_back(all.at(index));
    wanted.emplace_back();  // For the closure argument.
    return wanted;
  }
};

bool wants_gradient(const at::Tensor& input) {
  return input.defined() && input.requires_grad();
}

}  // namespace

bool needs_gradient(const Tensors& inputs) {
  return at::GradMode::is_enabled() && std::ranges::any_of(inputs, wants_gradient);
}

Tensors attach_joint_pullback(const Tensors& results, const Tensors& inputs, JointPullback pullback) {
  if (!needs_gradient(inputs)) return results;
  const auto closure = c10::make_intrusive<Closure>();
  Tensors tracked;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!wants_gradient(inputs[i])) continue;
    tracked.push_back(inputs[i]);
    closure->tracked.push_back(i);
  }
  closure->results = results;
  closure->pullback = std::move(pullback);
  return Attached::apply(at::TensorList(tracked), closure);
}

at::Tensor attach_pullback(const at::Tensor& result, const Tensors& inputs, Pullback pullback) {
  return attach_joint_pullback(
             {result}, inputs,
             [pullback = std::move(pullback)](const Tensors& grads) { return pullback(grads.front()); })
      .front();
}

Subgraph::Subgraph(const at::Tensor& input, bool records,
                   const std::function<at::Tensor(const at::Tensor&)>& function)
    : input_(input.detach().requires_grad_(records)) {
  const at::AutoGradMode mode(records);
  result_ = function(input_);
}

at::Tensor Subgraph::pull_back(const at::Tensor& grad) const {
  return torch::autograd::grad({result_}, {input_}, {grad.to(result_.scalar_type())}).front();
}

}  // namespace cplab
