#include "bench/operators/operator.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

Mamba2Inputs inputs_in(const Tensors& operands) {
  return {operands[0], operands[1], operands[2]};
}

Mamba2Weights weights_in(const Tensors& operands) {
  return {operands[3], operands[4], operands[5]};
}

RankKernel mamba_kernel(const Seat& seat) {
  const Layout& layout = seat.layout;
  if (seat.row.strategy == Strategy::all_to_all) {
    return {.run = [layout](const Tensors& all, const Group& cp) {
      return mamba2_by_all_to_all(inputs_in(all), weights_in(all), layout, layout.coarsened(1).chunks(0), cp);
    }};
  }
  return {.run = [layout, halo = plan_halo(layout, seat.rank, kMambaTaps - 1)](const Tensors& all,
                                                                               const Group& cp) {
    return mamba2_by_state(inputs_in(all), weights_in(all), layout, halo, cp);
  }};
}

}  // namespace

Operator mamba_operator(const Row& row, int64_t tokens, Random& random) {
  const Shape& shape = row.shape;
  const Mamba2Weights weights =
      random.mamba_weights(shape.heads, shape.head_dim, row.groups(), shape.state_size);
  return {.operands = {{"x", random.normal({tokens, shape.heads, shape.head_dim}), 0, 1},
                       {"bc", random.normal({tokens, row.groups(), 2 * shape.state_size}), 0, 1},
                       {"dt", random.normal({tokens, shape.heads}), 0, 1},
                       {"x_conv", weights.x_conv},
                       {"bc_conv", weights.bc_conv},
                       {"heads", weights.heads}},
          .units = row.groups(),
          .unit_name = "group",
          .reference = [](const Tensors& all) { return reference::mamba(inputs_in(all), weights_in(all)); },
          .kernel = mamba_kernel};
}

}  // namespace cplab::bench
