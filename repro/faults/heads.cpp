// Faults in the all-to-all that trades tokens for heads.
#include "repro/faults/fault.hpp"

namespace cplab::faults {

/// The query heads and the KV heads are each padded with zeros to a multiple of the all-to-all group's size.
/// That changes their ratio (28 and 7 become 28 and 8), so some query heads read the wrong KV head.
void pad_heads_separately(Hooks& hooks) {
  hooks.attend = [inner = hooks.attend](const Qkv& inputs, Plan plan, const Place& place,
                                        const BlockKernels& kernels) {
    const int64_t members = std::ssize(plan.attention.inner_ranks);
    const auto padded = [&](const at::Tensor& x) {
      return at::constant_pad_nd(x, {0, 0, 0, round_up(x.size(1), members) - x.size(1)});
    };
    const Qkv all{padded(inputs.q), padded(inputs.k), padded(inputs.v)};
    plan.attention_spec.heads = plan.attention_spec.kv_heads = all.q.size(1);
    if (members > 1) plan.attention = plan_attention(plan.attention_spec, plan.layout, place.cp.rank());

    HeadMap& map = plan.attention.heads;
    for (int64_t member = 0; member < members; ++member)
      map.groups[member] = even_share(all.k.size(1), members, member);
    for (int64_t head = 0; head < all.q.size(1) / members; ++head)
      map.group_of_head.push_back(head * all.k.size(1) / all.q.size(1));
    return inner(all, plan, place, kernels).narrow(1, 0, inputs.q.size(1));
  };
}

/// Activations are [sequence, batch, heads, dim], but the result of the all-to-all is reshaped as if they
/// were batch-first. The reshape succeeds whenever the number of elements agrees, and it then mixes up the
/// tokens of different rows.
void reshape_as_batch_first(Hooks& hooks) {
  hooks.attend = [inner = hooks.attend](const Qkv& inputs, const Plan& plan, const Place& place,
                                        const BlockKernels& kernels) {
    at::Tensor out = inner(inputs, plan, place, kernels);
    const int64_t members = std::ssize(plan.attention.inner_ranks);
    if (members == 1) return out;
    const int64_t rows = plan.packed ? 1 : plan.layout.packing().documents();
    const int64_t length = out.size(0) / rows;
    const at::Tensor sequence_first = out.unflatten(0, {rows, length}).transpose(0, 1);
    return sequence_first
        .reshape({rows, members * members * length, out.size(1) / members / members, out.size(2)})
        .reshape_as(out);
  };
}

}  // namespace cplab::faults
