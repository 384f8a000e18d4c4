#pragma once

#include <vector>

#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// The tokens just before each chunk. `values` is [channels, columns], and its range columns[i] holds the
/// last values of x2 * v before chunk i. Any earlier token counts as zero, and so do all of them if `columns`
/// is empty.
struct Halo {
  at::Tensor values;
  std::vector<Range> columns;
};

/// Computes one rank's gated causal convolution, y = x1 * conv(x2 * v), chunk by chunk. `taps` is float32
/// [channels, k], and its last tap multiplies the current token. The result is [channels, slots] in the
/// inputs' dtype, with zeros at the padding. Autograd does not record it.
at::Tensor fir_forward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const Halo& halo);

/// The gradients of a convolution. Each has the dtype of the tensor that it is the gradient of.
struct FirGrads {
  Gated inputs;
  at::Tensor taps;
  at::Tensor halo;
};

/// Computes the gradients. It recomputes the convolution, so the forward pass need keep only its inputs.
FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out);

}  // namespace cplab
