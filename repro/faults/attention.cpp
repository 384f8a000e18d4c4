// Faults in attention's blocks and their merge.
#include "repro/faults/faults.hpp"

namespace cplab::faults {
namespace {

constexpr int64_t kLseAlignment = 32;

/// The merge in plain tensor operations, on an LSE laid out [batch, heads, tokens] and summed in float64.
void merge_eagerly(const Partial& running, const Partial& block) {
  const at::Tensor ours = running.lse.t().unsqueeze(0).to(at::kDouble);
  const at::Tensor theirs = block.lse.t().unsqueeze(0);
  const at::Tensor larger = at::max(ours, theirs);
  const at::Tensor merged = larger + (at::min(ours, theirs) - larger).exp().log1p();
  const auto weight = [&](const at::Tensor& lse) { return (lse - merged).exp().permute({2, 1, 0}); };
  running.out.copy_(running.out * weight(ours) + block.out * weight(theirs));
  running.lse.copy_(merged.squeeze(0).t());
}

}  // namespace

/// Memory-efficient attention kernels round their LSE up to a multiple of 32 tokens. It is passed on as it
/// is.
void unsliced_padded_lse(Slots& slots) {
  slots.attention.forward = [inner = slots.attention.forward](const Qkv& inputs, const Bundle& bundle) {
    const auto [out, lse] = inner(inputs, bundle);
    return Partial{out,
                   at::constant_pad_nd(lse, {0, 0, 0, round_up(lse.size(0), kLseAlignment) - lse.size(0)})};
  };
  slots.attention.merge = merge_eagerly;
}

}  // namespace cplab::faults
