// The installed operators. The kernels trust their callers' shapes, so these check them.
#include "include/cplab/operators.hpp"

#include <fmt/format.h>

#include "kernels/attention/attention.hpp"
#include "kernels/hyena/hyena.hpp"
#include "runtime/spawn.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

void require_shard(const char* name, const at::Tensor& shard, int64_t dims, int64_t token_axis,
                   const Layout& layout, const Group& group) {
  TORCH_CHECK(layout.cp() == group.size(), "the layout is for CP ", layout.cp(), ", and there are ",
              group.size(), " ranks");
  TORCH_CHECK(shard.dim() == dims && shard.size(token_axis) == layout.local_slots(), name, " is ",
              shard.sizes(), ", but should have ", dims, " axes, with ", layout.local_slots(),
              " slots on axis ", token_axis);
  TORCH_CHECK(shard.scalar_type() == at::kFloat || shard.scalar_type() == at::kBFloat16 ||
                  shard.scalar_type() == at::kHalf,
              name, " should be float32, bfloat16 or float16, but is ", shard.scalar_type());
  TORCH_CHECK(shard.is_cpu(), name, " should be on the CPU");
}

void require_filter(const char* name, const at::Tensor& filter, const at::Tensor& x, const Layout& layout) {
  TORCH_CHECK(layout.has_unbroken_chunks(), "a convolution needs the zigzag or contiguous layout");
  TORCH_CHECK(filter.dim() == 2 && filter.size(0) == x.size(0) && filter.size(1) > 0 && filter.is_cpu(), name,
              " is ", filter.sizes(), ", but should be on the CPU with a row for each of ", x.size(0),
              " channels");
}

}  // namespace

void run_ranks(int cp, const std::function<void(int, const Group&)>& body) {
  const auto outcomes = spawn(static_cast<int>(check_range("cp", cp, 1, INT32_MAX)), {},
                              [&](const Rank& rank) { body(rank.world.rank(), rank.world); });
  if (const RankOutcome& cause = root_cause(outcomes); cause.status != RankStatus::ok)
    throw std::runtime_error(fmt::format("rank {}: {}", cause.rank, cause.message));
}

at::Tensor ring_attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Layout& layout,
                          const Group& group, bool causal) {
  require_shard("q", q, 3, 0, layout, group);
  require_shard("k", k, 3, 0, layout, group);
  TORCH_CHECK(k.sizes() == v.sizes() && k.size(2) == q.size(2) && k.size(1) > 0 &&
                  q.size(1) % k.size(1) == 0 && k.dtype() == q.dtype() && v.dtype() == q.dtype() &&
                  v.is_cpu(),
              "k ", k.sizes(), " and v ", v.sizes(), " do not suit q ", q.sizes(), " in shape or dtype");
  const AttentionSpec spec{
      .mask = {causal ? MaskKind::causal : MaskKind::full}, .heads = q.size(1), .kv_heads = k.size(1)};
  return attention({q.contiguous(), k.contiguous(), v.contiguous()},
                   plan_attention(spec, layout, group.rank()), layout, group);
}

at::Tensor halo_convolution(const at::Tensor& x, const at::Tensor& taps, const Layout& layout,
                            const Group& group) {
  require_shard("x", x, 2, 1, layout, group);
  require_filter("taps", taps, x, layout);
  return fir_by_halo({.v = x.contiguous()}, taps.to(at::kFloat).contiguous(), layout.chunks(group.rank()),
                     plan_halo(layout, group.rank(), taps.size(1) - 1), group);
}

at::Tensor modal_convolution(const at::Tensor& x, const at::Tensor& rate, const at::Tensor& residue,
                             const Layout& layout, const Group& group) {
  require_shard("x", x, 2, 1, layout, group);
  require_filter("rate", rate, x, layout);
  require_filter("residue", residue, x, layout);
  TORCH_CHECK(rate.sizes() == residue.sizes() && rate.size(1) <= kModalOrder, "rate ", rate.sizes(),
              " and residue ", residue.sizes(), " should be alike, with up to ", kModalOrder, " modes");
  const Modes modes{rate.to(at::kDouble).contiguous(), residue.to(at::kDouble).contiguous(),
                    at::zeros({x.size(0)}, at::kDouble)};
  return modal_by_state({.v = x.contiguous()}, modes, layout, group);
}

}  // namespace cplab
