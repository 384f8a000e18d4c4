#include "bench/operators/hyena.hpp"

#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

RankKernel fir_kernel(const Row& row, const Layout& layout, int rank) {
  RankKernel kernel{.prepare = [op = row.op](const Tensors& all) {
    return Tensors{all[0], all[1], all[2], fir_taps(weights_in(all, op), all[0].size(0))};
  }};
  if (row.strategy == Strategy::all_to_all) {
    kernel.run = [layout](const Tensors& all, const Group& cp) {
      return convolve_by_all_to_all(gated_in(all), whole_fir(all[3]), layout, cp);
    };
  } else {
    kernel.run = [chunks = layout.chunks(rank), halo = plan_halo(layout, rank, taps_of(row.op) - 1)](
                     const Tensors& all, const Group& cp) {
      return fir_by_halo(gated_in(all), all[3], chunks, halo, cp);
    };
  }
  return kernel;
}

RankKernel modal_kernel(const Row& row, const Layout& layout) {
  return {.prepare =
              [](const Tensors& all) {
                const Modes modes = modes_of(weights_in(all, Op::hyena_long), all[0].size(0));
                return Tensors{all[0], all[1], all[2], modes.rate, modes.residue, modes.bias};
              },
          .run =
              [layout, strategy = row.strategy](const Tensors& all, const Group& cp) {
                const Modes modes{all[3], all[4], all[5]};
                if (strategy == Strategy::state) return modal_by_state(gated_in(all), modes, layout, cp);
                return convolve_by_all_to_all(gated_in(all), whole_modal(modes), layout, cp);
              }};
}

RankKernel hyena_kernel(const Seat& seat) {
  const Row& row = seat.row;
  if (row.kernel == Kernel::stock) return stock_hyena_kernel(seat);
  return row.op == Op::hyena_long ? modal_kernel(row, seat.layout) : fir_kernel(row, seat.layout, seat.rank);
}

}  // namespace

Operator hyena_operator(const Row& row, int64_t tokens, Random& random) {
  std::vector<Operand> operands;
  for (const char* name : {"x1", "x2", "v"})
    operands.push_back({name, random.normal({row.shape.channels, tokens}), 1});
  const HyenaWeights weights = random.hyena_weights(kind_of(row.op), row.shape.channels, row.groups());
  operands.push_back({"filter", weights.filter});
  operands.push_back({"bias", weights.bias});
  if (weights.decay_rates.defined())
    operands.push_back({.name = "decay_rates", .value = weights.decay_rates, .is_constant = true});

  return {
      .operands = operands,
      .units = row.groups(),
      .unit_name = "filter group",
      .reference =
          [op = row.op](const Tensors& all) { return reference::hyena(gated_in(all), weights_in(all, op)); },
      .kernel = hyena_kernel};
}

}  // namespace cplab::bench
