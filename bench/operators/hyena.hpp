#pragma once

#include "bench/operators/kernel_operator.hpp"
#include "kernels/hyena/hyena.hpp"

/// What the tuned and the stock Hyena kernels share. Their operands are x1, x2, v, the filter, the bias and,
/// for the medium filter, its decay rates.
namespace cplab::bench {

inline Gated gated_in(const Tensors& tensors) {
  return {tensors[0], tensors[1], tensors[2]};
}

inline HyenaWeights weights_in(const Tensors& operands, HyenaKind kind) {
  return {kind, operands[3], operands[4], kind == HyenaKind::medium_fir ? operands[5] : at::Tensor()};
}

/// Returns the length of the short or the medium filter.
inline int64_t taps_of(HyenaKind kind) {
  return kind == HyenaKind::short_fir ? kShortTaps : kMediumTaps;
}

RankKernel stock_hyena_kernel(const KernelContext& context, HyenaKind kind);

}  // namespace cplab::bench
