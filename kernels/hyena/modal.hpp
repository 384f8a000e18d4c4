#pragma once

#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

/// One rank's long convolution as a recurrence, with no filter and no FFT in memory. A state is
/// [chunks, channels, order]: for each mode, the sum of exp(-rate * age) * x2 * v over earlier tokens,
/// where the latest has age 0. The order is at most 16. Both functions are differentiable.
namespace cplab {

/// The gated convolution of each chunk from its `entering` state, or from zero if that is undefined.
/// Returns [channels, slots] in the inputs' dtype, zero at padding.
at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const at::Tensor& entering);

/// The float32 state after each chunk's last token, starting from zero.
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

/// What a device provides for those two, out of autograd's sight. States and their gradients are contiguous
/// and float64, and grad_out has a last stride of 1.
struct ModalPasses {
  at::Tensor (*convolve)(const ModalInputs&, const at::Tensor& entering);
  ModalGrads (*convolve_backward)(const ModalInputs&, const at::Tensor& entering, const at::Tensor& grad_out);
  at::Tensor (*left_states)(const ModalInputs&);
  ModalGrads (*left_states_backward)(const ModalInputs&, const at::Tensor& grad);
};

extern const ModalPasses kCpuModalPasses;

}  // namespace cplab
