// Faults in how blocks of attention are merged.
#include <limits>

#include "repro/faults/fault.hpp"

namespace cplab::faults {
namespace {

constexpr int64_t kLseAlignment = 32;

at::Tensor log_add_safely(const at::Tensor& ours, const at::Tensor& theirs) {
  const at::Tensor larger = at::max(ours, theirs);
  return larger + (at::min(ours, theirs) - larger).exp().log1p();
}

at::Tensor log_add_directly(const at::Tensor& ours, const at::Tensor& theirs) {
  return (ours.exp() + theirs.to(at::kDouble).exp()).log();
}

/// The merge in plain tensor operations, on an LSE laid out [batch, heads, tokens] and summed in float64.
template <auto kLogAdd>
void merge_eagerly(const Partial& running, const Partial& block) {
  const at::Tensor ours = running.lse.t().unsqueeze(0).to(at::kDouble);
  const at::Tensor theirs = block.lse.t().unsqueeze(0);
  const at::Tensor merged = kLogAdd(ours, theirs);
  const auto weight = [&](const at::Tensor& lse) { return (lse - merged).exp().permute({2, 1, 0}); };
  running.out.copy_(running.out * weight(ours) + block.out * weight(theirs));
  running.lse.copy_(merged.squeeze(0).t());
}

}  // namespace

/// Memory-efficient attention kernels round their LSE up to a multiple of 32 tokens. It is passed on as it
/// is.
void unsliced_padded_lse(Hooks& hooks) {
  hooks.attention.forward = [inner = hooks.attention.forward](const Qkv& inputs, const Bundle& bundle) {
    const auto [out, lse] = inner(inputs, bundle);
    return Partial{out,
                   at::constant_pad_nd(lse, {0, 0, 0, round_up(lse.size(0), kLseAlignment) - lse.size(0)})};
  };
  hooks.attention.merge = merge_eagerly<log_add_safely>;
}

/// The two denominators are formed and added, and past an LSE of 709 float64 cannot hold them.
void merge_through_exp(Hooks& hooks) {
  hooks.attention.merge = merge_eagerly<log_add_directly>;
}

/// A step with no keys is merged like any other, with the LSE of +inf that CUDA's flash kernel gives it.
void merge_infinite_lse(Hooks& hooks) {
  hooks.attention.step_forward = [inner = hooks.attention.step_forward](Partial& running, const Qkv& inputs,
                                                                        const RingStep& step,
                                                                        const BlockKernels& kernels) {
    inner(running, inputs, step, kernels);
    if (!step.blocks.empty() || !running.out.defined()) return;
    const Partial without_keys = Partial::empty(inputs.q);
    without_keys.lse.fill_(std::numeric_limits<float>::infinity());
    merge_eagerly<log_add_safely>(running, without_keys);
  };
}

}  // namespace cplab::faults
