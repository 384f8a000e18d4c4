#pragma once

#include <vector>

#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// What came before each chunk: columns[i] of values ([channels, columns]) are the last values of x2 * v
/// before chunk i. Anything earlier, or everything if there are no columns, counts as zero.
struct Halo {
  at::Tensor values;
  std::vector<Range> columns;
};

/// One rank's gated causal convolution, each chunk on its own. taps: float32 [channels, k], the last of
/// which meets the current token. Returns [channels, slots] in the inputs' dtype, zero at padding. Unseen by
/// autograd.
at::Tensor fir_forward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const Halo& halo);

/// Each in the dtype of what it is the gradient of.
struct FirGrads {
  Gated inputs;
  at::Tensor taps;
  at::Tensor halo;
};

/// Recomputes the convolution, so the forward pass keeps nothing but its inputs.
FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out);

}  // namespace cplab
