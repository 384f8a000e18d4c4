#pragma once

#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

/// One rank's long convolution, computed as a recurrence so that neither the filter nor an FFT is held in
/// memory. A state is [chunks, channels, order]. For each mode it holds the sum of exp(-rate * age) * x2 * v
/// over earlier tokens, where the latest token has age 0. The order is at most 16. Both functions are
/// differentiable.
namespace cplab {

/// Computes the gated convolution of each chunk, starting from its `entering` state, or from zero if that is
/// undefined. It returns [channels, slots] in the inputs' dtype, with zeros at the padding.
at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const at::Tensor& entering);

/// Returns the float32 state after each chunk's last token, when the chunk starts from a zero state.
at::Tensor modal_left_states(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks);

struct ModalInputs {
  Gated gated;
  Modes modes;
  std::vector<Chunk> chunks;
};

struct ModalGrads {
  Gated gated;
  Modes modes;
  at::Tensor entering;
};

/// The passes that a device implements for `modal_convolve` and `modal_left_states`. Autograd does not record
/// them. States and their gradients are contiguous float64, and grad_out has a last stride of 1.
struct ModalPasses {
  at::Tensor (*convolve)(const ModalInputs&, const at::Tensor& entering);
  ModalGrads (*convolve_backward)(const ModalInputs&, const at::Tensor& entering, const at::Tensor& grad_out);
  at::Tensor (*left_states)(const ModalInputs&);
  ModalGrads (*left_states_backward)(const ModalInputs&, const at::Tensor& grad);
};

extern const ModalPasses kCpuModalPasses;

}  // namespace cplab
