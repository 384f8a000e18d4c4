#include "kernels/simd/mamba.hpp"

#include <algorithm>

#include "bench/operators/kernel_operator.hpp"
#include "bench/operators/stock_mamba.hpp"
#include "bench/operators/table.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

Mamba2Inputs mamba_inputs_in(const Tensors& operands) {
  return {operands[0], operands[1], operands[2]};
}

Mamba2Weights mamba_weights_in(const Tensors& operands) {
  return {operands[3], operands[4], operands[5]};
}

RankKernel mamba_kernel(const KernelContext& context) {
  const Layout& layout = context.layout;
  const bool by_all_to_all = context.row.strategy == Strategy::all_to_all;
  const std::vector<Chunk> chunks =
      by_all_to_all ? layout.coarsened(1).chunks(0) : layout.chunks(context.rank);
  const HaloPlan halo = by_all_to_all ? HaloPlan{} : plan_halo(layout, context.rank, kMambaTaps - 1);
  const StockMamba chosen =
      context.row.kernel == Kernel::stock ? stock_mamba(context, chunks, halo) : StockMamba{};
  return {.run =
              [=, kernels = chosen.kernels](const Tensors& all, const Group& cp) {
                const Mamba2Inputs inputs = mamba_inputs_in(all);
                const Mamba2Weights weights = mamba_weights_in(all);
                return by_all_to_all ? mamba2_by_all_to_all(inputs, weights, layout, chunks, cp, kernels)
                                     : mamba2_by_state(inputs, weights, layout, halo, cp, kernels);
              },
          .method = chosen.method};
}

/// Mamba-2's short convolution and selective scan.
class MambaOperator final : public KernelOperator {
 public:
  MambaOperator()
      : KernelOperator({.name = "mamba2",
                        .strategies = {Strategy::state, Strategy::all_to_all},
                        .has_stock_kernel = true,
                        .unit_name = "group",
                        .lane_name = "head",
                        .subject_function = SubjectFunction::mamba2}) {}

  Json shape_json(const Row& row) const override {
    return {{"heads", row.shape.heads},
            {"head_dim", row.shape.head_dim},
            {"groups", units(row)},
            {"state_size", row.shape.state_size},
            {"layout", name_of(row.shape.layout)}};
  }

  /// A unit is a group of heads that share B and C. By default each head is its own group.
  int64_t units(const Row& row) const override { return row.shape.groups.value_or(row.shape.heads); }

  int64_t lanes(const Row& row) const override { return row.shape.heads / units(row); }

  void validate(const Row& row) const override {
    require_multiple("--heads", row.shape.heads, "--groups", units(row));
  }

  /// Each token takes a multiply-add to advance each value of the state, and another to read it. The backward
  /// pass takes twice as many. The products within a block are left out, because their number depends on its
  /// size.
  std::optional<double> flops(const Row& row) const override {
    return 4 * real(row.tokens()) * real(width(row) * row.shape.state_size) * (row.backward() ? 3 : 1);
  }

  /// A slot holds x, the output, B and C for each group, and dt for each head.
  double values_per_slot(const Row& row) const override {
    return 2 * real(width(row)) + real(2 * units(row) * row.shape.state_size + row.shape.heads);
  }

  /// This counts the float32 values of the CPU's kernels.
  double workspace_bytes_per_slot(const Row& row) const override {
    const int inner = row.all_to_all_ranks();
    const double x = real(round_up(row.shape.heads, inner) * row.shape.head_dim);
    const double bc = 2 * real(round_up(units(row), inner) * row.shape.state_size);
    const double block_states = x * real(row.shape.state_size) / simd::kScanTokens;
    // The convolution's results, and in the backward pass the state before each block.
    double floats = x + bc + (row.backward() ? block_states : 0);
    if (row.kernel == Kernel::stock)
      floats += (3 * x + 2 * block_states + 64 * real(row.shape.heads)) * (row.backward() ? 2 : 1);
    if (row.value_bytes() < 4) floats += (row.backward() ? 2.5 : 1.5) * (x + bc);
    if (inner > 1) return 4 * floats + real(row.value_bytes()) * (x + bc);
    // A rank gathers the state of every chunk, and weighs it for each of its own.
    const Layout layout = row.layout();
    const double chunks = row.cp > 1 ? real(layout.packing().documents() * layout.chunks_per_document()) : 0;
    return 4 * (floats + 3 * x * real(row.shape.state_size) * chunks / real(layout.local_slots()));
  }

  /// The reference keeps one state for each of its segments.
  double reference_bytes(const Row& row, int64_t lanes) const override {
    const double x = real(lanes * row.shape.head_dim);
    const double size = real(row.shape.state_size);
    return row.backward() ? 80 * x + 120 * size + x * size / 4 : 50 * x + 32 * size + x * size / 8;
  }

 private:
  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    const Shape& shape = row.shape;
    const Mamba2Weights weights =
        random.mamba_weights(shape.heads, shape.head_dim, units(row), shape.state_size);
    return {
        .operands = {activation("x", random.normal({tokens, shape.heads, shape.head_dim}), 0, 1),
                     {"bc", random.normal({tokens, units(row), 2 * shape.state_size}), 0, 1},
                     activation("dt", random.normal({tokens, shape.heads}), 0, 1),
                     {.name = "x_conv", .value = weights.x_conv, .lane_axis = 0},
                     {"bc_conv", weights.bc_conv},
                     {.name = "heads", .value = weights.heads, .lane_axis = 0}},
        .reference =
            [](const Tensors& all) { return reference::mamba(mamba_inputs_in(all), mamba_weights_in(all)); },
        .kernel = mamba_kernel};
  }
};

}  // namespace

const Operator* operators::mamba2() {
  static const MambaOperator instance;
  return &instance;
}

}  // namespace cplab::bench
