#pragma once

#include "bench/operators/operator.hpp"
#include "kernels/hyena/hyena.hpp"

/// What the tuned and the stock Hyena kernels share. Their operands are x1, x2, v and then the weights.
namespace cplab::bench {

inline Gated gated_in(const Tensors& tensors) {
  return {tensors[0], tensors[1], tensors[2]};
}

inline HyenaKind kind_of(Op op) {
  if (op == Op::hyena_long) return HyenaKind::long_modal;
  return op == Op::hyena_short ? HyenaKind::short_fir : HyenaKind::medium_fir;
}

inline HyenaWeights weights_in(const Tensors& operands, Op op) {
  return {kind_of(op), operands[3], operands[4], op == Op::hyena_medium ? operands[5] : at::Tensor()};
}

inline int64_t taps_of(Op op) {
  return op == Op::hyena_short ? kShortTaps : kMediumTaps;
}

RankKernel stock_hyena_kernel(const Seat& seat);

}  // namespace cplab::bench
