#include "kernels/attention/all_gather.hpp"

#include "kernels/autograd.hpp"

namespace cplab {
namespace {

/// The shape of every rank's keys and values: [ranks, 2, slots, kv heads, dim].
std::vector<int64_t> gathered_shape(const Qkv& inputs, const Group& group) {
  return {group.size(), 2, inputs.k.size(0), inputs.k.size(1), inputs.k.size(2)};
}

/// Calls `visit(step, the rank whose keys it takes, inputs)` for each step.
template <class Visit>
void visit_steps(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                 const Visit& visit) {
  const at::Tensor gathered = inputs.k.new_empty(gathered_shape(inputs, group));
  Work gathering = group.all_gather(gathered, at::stack({inputs.k, inputs.v}));
  for (const RingStep& step : steps) {
    const int source = (group.rank() - step.hop + group.size()) % group.size();
    if (step.hop > 0) gathering.wait();
    visit(step, source, step.hop > 0 ? Qkv{inputs.q, gathered[source][0], gathered[source][1]} : inputs);
  }
  gathering.wait();
}

Partial gathered_forward(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                         const BlockKernels& kernels) {
  const Untracked untracked;
  Partial running;
  visit_steps(inputs, steps, group, [&](const RingStep& step, int /*source*/, const Qkv& visiting) {
    kernels.step_forward(running, visiting, step, kernels);
  });
  return finish(running, inputs.q);
}

}  // namespace

at::Tensor all_gather_attention(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                                const BlockKernels& kernels) {
  const Partial result = gathered_forward(inputs, steps, group, kernels);
  return attach_pullback(result.out, {inputs.q, inputs.k, inputs.v}, [=](const at::Tensor& grad) {
    RowSums grad_q(inputs.q, at::kFloat);
    const at::Tensor all_grads = inputs.k.new_zeros(gathered_shape(inputs, group));
    visit_steps(inputs, steps, group, [&](const RingStep& step, int source, const Qkv& visiting) {
      KeySums{RowSums(all_grads[source][0]), RowSums(all_grads[source][1])}.add(
          kernels.step_backward(grad_q, visiting, step, result, grad, kernels));
    });
    const at::Tensor own = at::empty_like(all_grads[0]);
    group.reduce_scatter(own, all_grads).wait();
    return Tensors{grad_q.result(), own[0], own[1]};
  });
}

}  // namespace cplab
