#include "kernels/autograd.hpp"

#include <torch/csrc/autograd/custom_function.h>

#include <utility>

namespace cplab {
namespace {

using torch::autograd::AutogradContext;

struct Closure final : torch::CustomClassHolder {
  at::Tensor result;
  Pullback pullback;
  std::vector<size_t> tracked;  // Which of the inputs want a gradient.
};

struct Attached final : torch::autograd::Function<Attached> {
  static at::Tensor forward(AutogradContext* context, at::TensorList /*inputs*/,
                            const c10::intrusive_ptr<Closure>& closure) {
    context->saved_data["closure"] = c10::IValue::make_capsule(closure);
    // An alias gets the history, so a pullback that captures the result does not keep itself alive.
    return std::exchange(closure->result, at::Tensor()).detach();
  }

  static Tensors backward(AutogradContext* context, const Tensors& grads) {
    const auto closure =
        c10::static_intrusive_pointer_cast<Closure>(context->saved_data["closure"].toCapsule());
    TORCH_CHECK(closure->pullback, "cplab's operators can be differentiated only once");
    const Tensors all = std::exchange(closure->pullback, nullptr)(grads.front());
    Tensors wanted;
    for (const size_t index : closure->tracked) wanted.push_back(all.at(index));
    wanted.emplace_back();  // For the closure argument.
    return wanted;
  }
};

}  // namespace

at::Tensor attach_pullback(const at::Tensor& result, const Tensors& inputs, Pullback pullback) {
  const auto closure = c10::make_intrusive<Closure>();
  Tensors tracked;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].requires_grad()) continue;
    tracked.push_back(inputs[i]);
    closure->tracked.push_back(i);
  }
  if (tracked.empty() || !at::GradMode::is_enabled()) return result;
  closure->result = result;
  closure->pullback = std::move(pullback);
  return Attached::apply(at::TensorList(tracked), closure);
}

}  // namespace cplab
