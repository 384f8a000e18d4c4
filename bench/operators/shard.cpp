#include "kernels/layout/shard.hpp"

#include "bench/operators/kernel_operator.hpp"
#include "bench/operators/table.hpp"

namespace cplab::bench {
namespace {

RankKernel shard_kernel(const KernelContext& context) {
  if (context.row.kernel == Kernel::tuned) {
    return {.run = [layout = context.layout, rank = context.rank](const Tensors& whole, const Group& /*cp*/) {
      return shard(whole[0], 0, layout, rank);
    }};
  }
  return {.run = [runs = context.layout.runs(context.rank)](const Tensors& whole, const Group& /*cp*/) {
    Tensors slices;
    for (const Run& run : runs)
      slices.push_back(whole[0].slice(0, run.whole, run.whole + run.count * run.stride, run.stride));
    return at::cat(slices);
  }};
}

/// Copies one rank's tokens out of the whole padded pack. Its strategies are the layouts.
class ShardOperator final : public KernelOperator {
 public:
  ShardOperator()
      : KernelOperator({.name = "shard",
                        .strategies = {Strategy::zigzag, Strategy::contiguous, Strategy::striped},
                        .runs_by_default = true,
                        .has_stock_kernel = true,
                        .takes_whole_inputs = true,
                        .lane_name = "channel"}) {}

  Json shape_json(const Row& row) const override { return {{"channels", row.shape.channels}}; }

  int64_t width(const Row& row) const override { return row.shape.channels; }
  int64_t lanes(const Row& row) const override { return row.shape.channels; }

  LayoutKind layout_kind(const Row& row) const override {
    return row.strategy ? parse_name<LayoutKind>("strategy", name_of(*row.strategy)) : row.shape.layout;
  }

  std::optional<Strategy> default_strategy(const Shape& shape) const override {
    return parse_name<Strategy>("--layout", name_of(shape.layout));
  }

  std::optional<std::string> preset_skip_reason(Preset /*preset*/) const override { return std::nullopt; }

  /// The forward pass reads the shard once and writes it once.
  std::optional<int64_t> bytes_moved(const Row& row) const override {
    if (row.backward()) return std::nullopt;
    return 2 * row.layout().local_slots() * width(row) * row.value_bytes();
  }

  /// The whole input is CP times the size of the rank's output.
  double values_per_slot(const Row& row) const override { return (row.cp + 1) * real(width(row)); }

  double reference_bytes(const Row& row, int64_t lanes) const override {
    return real(lanes) * (row.backward() ? 112 : 64);
  }

 private:
  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    return {.operands = {activation("x", random.normal({tokens, row.shape.channels}), 0, 1)},
            .reference = [](const Tensors& operands) { return operands[0]; },
            .kernel = shard_kernel};
  }
};

}  // namespace

const Operator* operators::shard() {
  static const ShardOperator instance;
  return &instance;
}

}  // namespace cplab::bench
