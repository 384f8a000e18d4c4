#include "kernels/attention/attention.hpp"

#include "bench/operators/operator.hpp"
#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

void stock_merge(const Partial& running, const Partial& block) {
  running.out.lerp_(block.out.to(at::kFloat), (block.lse - running.lse).sigmoid_().unsqueeze(2));
  at::Tensor lse = running.lse;
  at::logaddexp_out(lse, lse, block.lse);
}

BlockKernels block_kernels(const Row& row) {
  return row.kernel == Kernel::stock ? BlockKernels{.merge = stock_merge} : BlockKernels{};
}

RankKernel attention_kernel(const Seat& seat) {
  return {.run = [layout = seat.layout,
                  plan = plan_attention(seat.row.attention_spec(), seat.layout, seat.rank),
                  kernels = block_kernels(seat.row)](const Tensors& qkv, const Group& cp) {
    return attention({qkv[0], qkv[1], qkv[2]}, plan, layout, cp, kernels);
  }};
}

RankKernel merge_kernel(const Seat& seat) {
  return {.prepare =
              [](const Tensors& parts) { return Tensors{widened(parts[0]), parts[1], parts[2], parts[3]}; },
          .run =
              [merge = block_kernels(seat.row).merge](const Tensors& parts, const Group& /*cp*/) {
                merge({parts[0], parts[1]}, {parts[2], parts[3]});
                return parts[0];
              }};
}

}  // namespace

Operator attention_operator(const Row& row, int64_t tokens, Random& random) {
  const auto operand = [&](const char* name, int64_t heads) {
    return Operand{name, random.normal({tokens, heads, row.shape.head_dim}), 0, 1};
  };
  return {
      .operands = {operand("q", row.shape.heads), operand("k", row.kv_heads()), operand("v", row.kv_heads())},
      .units = row.kv_heads(),
      .unit_name = "KV head",
      .gradients_share_scale = true,
      .reference = [mask = row.shape.mask](
                       const Tensors& qkv) { return reference::attention({qkv[0], qkv[1], qkv[2]}, mask); },
      .kernel = attention_kernel};
}

Operator merge_operator(const Row& row, int64_t tokens, Random& random) {
  const auto out = [&](const char* name) {
    return Operand{name, random.normal({tokens, row.shape.heads, row.shape.head_dim}), 0, 1};
  };
  const auto lse = [&](const char* name) {
    return Operand{name, random.normal({tokens, row.shape.heads}, 2), 0, 1, true};
  };
  return {.operands = {out("out"), lse("lse"), out("block_out"), lse("block_lse")},
          .reference =
              [](const Tensors& parts) {
                const Tensors weights = at::stack({parts[1], parts[3]}, 2).softmax(2).split(1, 2);
                return parts[0] * weights[0] + parts[2] * weights[1];
              },
          .kernel = merge_kernel};
}

}  // namespace cplab::bench
