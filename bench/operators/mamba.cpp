#include <algorithm>

#include "bench/operators/kernel_operator.hpp"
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
  if (context.row.strategy == Strategy::all_to_all) {
    return {.run = [layout](const Tensors& all, const Group& cp) {
      return mamba2_by_all_to_all(mamba_inputs_in(all), mamba_weights_in(all), layout,
                                  layout.coarsened(1).chunks(0), cp);
    }};
  }
  return {.run = [layout, halo = plan_halo(layout, context.rank, kMambaTaps - 1)](const Tensors& all,
                                                                                  const Group& cp) {
    return mamba2_by_state(mamba_inputs_in(all), mamba_weights_in(all), layout, halo, cp);
  }};
}

/// Mamba-2's short convolution and selective scan.
class MambaOperator final : public KernelOperator {
 public:
  MambaOperator()
      : KernelOperator({.name = "mamba2",
                        .strategies = {Strategy::state, Strategy::all_to_all},
                        .unit_name = "group",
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

  void validate(const Row& row) const override {
    require_multiple("--heads", row.shape.heads, "--groups", units(row));
  }

  /// A slot holds x, the output, B and C for each group, and dt for each head.
  double values_per_slot(const Row& row) const override {
    return 2 * real(width(row)) + real(2 * units(row) * row.shape.state_size + row.shape.heads);
  }

  /// The scan is made of float32 LibTorch operations on blocks of tokens. Each term counts the values of one
  /// kind of temporary tensor, and its factor is fitted to measured peaks.
  double workspace_bytes_per_slot(const Row& row) const override {
    constexpr double kBlock = 32;
    const double x = real(width(row));
    const double bc = 2 * real(std::max<int64_t>(units(row), row.all_to_all_ranks()) * row.shape.state_size);
    const double states = x * real(row.shape.state_size) / kBlock * (row.all_to_all_ranks() < row.cp ? 2 : 1);
    const double forward = 8.3 * x + 5 * bc + 3.2 * kBlock * real(row.shape.heads) + 1.7 * states;
    return 4 * forward * (row.backward() ? 1.25 : 1);
  }

  double forward_copies(const Row& /*row*/) const override { return 16; }

  /// The reference keeps a state for every token, and a state is `state_size` times as large as x.
  double reference_copies(const Row& row) const override { return 24 * real(row.shape.state_size); }

  double reference_elements(const Row& row) const override {
    return real(row.tokens()) * real(width(row) * row.shape.state_size);
  }

 private:
  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    const Shape& shape = row.shape;
    const Mamba2Weights weights =
        random.mamba_weights(shape.heads, shape.head_dim, units(row), shape.state_size);
    return {
        .operands = {{"x", random.normal({tokens, shape.heads, shape.head_dim}), 0, 1},
                     {"bc", random.normal({tokens, units(row), 2 * shape.state_size}), 0, 1},
                     {"dt", random.normal({tokens, shape.heads}), 0, 1},
                     {"x_conv", weights.x_conv},
                     {"bc_conv", weights.bc_conv},
                     {"heads", weights.heads}},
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
