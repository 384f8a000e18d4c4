#include "kernels/attention/ring.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"

namespace cplab {
namespace {

/// Keys and values, or their gradients, on their way round the ring.
class Transfer {
 public:
  /// Sends `k` and `v` to the rank `distance` ahead, and receives those of the rank as far behind.
  Transfer(const at::Tensor& k, const at::Tensor& v, int distance, const Group& group) : k_(k), v_(v) {
    if (distance % group.size() == 0) return;
    const int ahead = (group.rank() + distance) % group.size();
    const int behind = (group.rank() - distance + group.size()) % group.size();
    k_ = k.new_empty(k.sizes());
    v_ = v.new_empty(v.sizes());
    work_ = group.exchange({{ahead, k.contiguous()}, {ahead, v.contiguous()}}, {{behind, k_}, {behind, v_}});
  }

  /// Waits, and returns what arrived alongside `q`.
  Qkv arrive(const at::Tensor& q) && {
    work_.wait();
    return {q, std::move(k_), std::move(v_)};
  }

 private:
  at::Tensor k_;
  at::Tensor v_;
  Work work_;
};

/// Calls `visit(step index, inputs)` for each step, with that step's keys and values. They are sent on before
/// the visit and awaited after it, so the transfer overlaps the computation.
template <class Visit>
void circulate(Qkv inputs, const std::vector<RingStep>& steps, const Group& group, const Visit& visit) {
  for (size_t i = 0; i < steps.size(); ++i) {
    Transfer next(inputs.k, inputs.v, i + 1 < steps.size() ? steps[i + 1].hop - steps[i].hop : 0, group);
    visit(i, inputs);
    inputs = std::move(next).arrive(inputs.q);
  }
}

Partial ring_forward(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                     const BlockKernels& kernels) {
  const Untracked untracked;
  Partial running;
  circulate(inputs, steps, group, [&](size_t i, const Qkv& visiting) {
    kernels.step_forward(running, visiting, steps[i], kernels);
  });
  return finish(running, inputs.q);
}

/// The keys and values go round the ring again, as in the forward pass. dQ belongs to this rank's queries, so
/// it accumulates in place. dK and dV belong to the visiting keys, and every rank that those keys visit adds
/// a term to them.
///
/// A rank can send the keys on before it computes, but their gradients only afterwards. So dK and dV travel
/// one step behind the keys and values, as running float32 sums. After the last step they make one more trip,
/// which takes them home to the rank that owns those keys.
Tensors ring_backward(const Qkv& inputs, const Partial& result, const at::Tensor& grad_out,
                      const std::vector<RingStep>& steps, const Group& group, const BlockKernels& kernels) {
  const auto zeros = [](const at::Tensor& like) {
    return at::zeros(like.sizes(), like.options().dtype(at::kFloat));
  };
  const at::Tensor grad_q = zeros(inputs.q);
  std::optional<Transfer> earlier;  // The incoming dK and dV that earlier ranks summed for the visiting keys.
  circulate(inputs, steps, group, [&](size_t i, const Qkv& visiting) {
    const Qkv grads{grad_q, zeros(inputs.k), zeros(inputs.v)};
    // This step's terms start from zero, so that they can be computed while the earlier sums are in flight.
    kernels.step_backward(grads, visiting, steps[i], result, grad_out, kernels);
    if (earlier) {
      const Qkv sums = std::move(*earlier).arrive(grad_q);
      grads.k.add_(sums.k);
      grads.v.add_(sums.v);
    }
    // The sums follow their keys to the next rank. After the last step they complete the circle, since a
    // total of group.size() hops is home. That trip is longer than one rank if a window has left hops out.
    const int next_hop = i + 1 < steps.size() ? steps[i + 1].hop : group.size();
    earlier.emplace(grads.k, grads.v, next_hop - steps[i].hop, group);
  });
  // What arrives last are the finished gradients of this rank's own keys and values.
  const Qkv grads = std::move(earlier.value()).arrive(grad_q);
  return {grads.q, grads.k, grads.v};
}

}  // namespace

at::Tensor ring_attention(const Qkv& inputs, const std::vector<RingStep>& steps, const Group& group,
                          const BlockKernels& kernels) {
  const Partial result = ring_forward(inputs, steps, group, kernels);
  return attach_pullback(result.out, {inputs.q, inputs.k, inputs.v}, [=](const at::Tensor& grad) {
    return ring_backward(inputs, result, grad, steps, group, kernels);
  });
}

}  // namespace cplab
