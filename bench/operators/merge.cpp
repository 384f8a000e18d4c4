#include "bench/operators/attention_kernel.hpp"
#include "bench/operators/table.hpp"

namespace cplab::bench {
namespace {

RankKernel merge_kernel(const KernelContext& context) {
  return {.prepare =
              [](const Tensors& parts) { return Tensors{widened(parts[0]), parts[1], parts[2], parts[3]}; },
          .run =
              [merge = context.row.kernel == Kernel::stock ? stock_merge : merge_block](const Tensors& parts,
                                                                                        const Group& /*cp*/) {
                merge({parts[0], parts[1]}, {parts[2], parts[3]});
                return parts[0];
              }};
}

/// Folds one block of attention into a running result by their log-sum-exps, as each step of a ring does.
class MergeOperator final : public KernelOperator {
 public:
  MergeOperator() : KernelOperator({.name = "merge", .has_stock_kernel = true, .lane_name = "column"}) {}

  Json shape_json(const Row& row) const override {
    return {{"heads", row.shape.heads}, {"head_dim", row.shape.head_dim}};
  }

  /// A lane is one column of every head's output.
  int64_t lanes(const Row& row) const override { return row.shape.head_dim; }

  /// Each token is merged on its own, so the layout would make no difference.
  LayoutKind layout_kind(const Row& /*row*/) const override { return LayoutKind::contiguous; }

  std::optional<std::string> skip_reason(const Row& row, bool /*on_gpu*/) const override {
    if (row.backward()) return "the merge has no backward pass of its own";
    return std::nullopt;
  }

  std::optional<std::string> preset_skip_reason(Preset /*preset*/) const override { return std::nullopt; }

  /// The running output is read and written in float32, and the block's is read in the row's dtype. Each head
  /// also reads two float32 log-sum-exps and writes one.
  std::optional<int64_t> bytes_moved(const Row& row) const override {
    if (row.backward()) return std::nullopt;
    return row.layout().local_slots() * (width(row) * (4 + 4 + row.value_bytes()) + row.shape.heads * 3 * 4);
  }

  /// A slot holds the block's output, and the running output in float32.
  double values_per_slot(const Row& row) const override {
    return (1 + 4 / real(row.value_bytes())) * real(width(row));
  }

  double reference_bytes(const Row& row, int64_t lanes) const override {
    return 96 * real((lanes + 2) * row.shape.heads);
  }

 private:
  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    const auto out = [&](const char* label) {
      return Operand{label, random.normal({tokens, row.shape.heads, row.shape.head_dim}), 0, 1, false, 2};
    };
    const auto lse = [&](const char* label) {
      return Operand{label, random.normal({tokens, row.shape.heads}, 2), 0, 1, true};
    };
    return {.operands = {out("out"), lse("lse"), out("block_out"), lse("block_lse")},
            .reference =
                [](const Tensors& parts) {
                  const Tensors weights = at::stack({parts[1], parts[3]}, 2).softmax(2).split(1, 2);
                  return parts[0] * weights[0] + parts[2] * weights[1];
                },
            .kernel = merge_kernel};
  }
};

}  // namespace

const Operator* operators::merge() {
  static const MergeOperator instance;
  return &instance;
}

}  // namespace cplab::bench
