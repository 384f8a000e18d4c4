#pragma once

#include <functional>
#include <vector>

#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

/// One rank's long convolution, computed as a recurrence so that neither the filter nor an FFT is held in
/// memory. A state is [chunks, channels, order]. For each mode it holds the sum of exp(-rate * age) * x2 * v
/// over earlier tokens, where the latest token has age 0. The order is at most 16.
namespace cplab {

/// A function that takes the float32 state that each chunk leaves when started from zero, and returns the
/// state that enters each chunk. It must be differentiable in its argument.
using CarryModalStates = std::function<at::Tensor(const at::Tensor& left_states)>;

/// Computes the gated convolution of each chunk, starting from the state that `carry` gives it, or from zero
/// if there is no `carry`. It returns [channels, slots] in the inputs' dtype, with zeros at the padding, and
/// is differentiable.
///
/// With a `carry`, each direction makes a light first pass that finds only what crosses the chunks' edges:
/// the states that they leave, or the gradients of the states that enter them. The full pass then has the
/// true state at one end of a chunk and its true gradient at the other. It therefore accounts for all of the
/// rates' gradient, and `carry` must treat the rates as constants.
at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const CarryModalStates& carry);

struct ModalInputs {
  Gated gated;
  Modes modes;
  std::vector<Chunk> chunks;
};

struct ModalGrads {
  Gated gated;
  Modes modes;
};

/// The passes that a device implements for `modal_convolve`. Autograd does not record them. States and their
/// gradients are contiguous float64, and count as zero if they are undefined. grad_out has a last stride
/// of 1.
struct ModalPasses {
  /// Returns the state after each chunk's last token, when the chunk starts from zero.
  at::Tensor (*left_states)(const ModalInputs&);
  at::Tensor (*convolve)(const ModalInputs&, const at::Tensor& entering);

  /// Returns the gradient that each chunk's own outputs give to the state that enters it.
  at::Tensor (*entering_grads)(const ModalInputs&, const at::Tensor& grad_out);

  /// `left_grads` is the gradient of the state after each chunk's last token.
  ModalGrads (*convolve_backward)(const ModalInputs&, const at::Tensor& entering, const at::Tensor& grad_out,
                                  const at::Tensor& left_grads);
};

extern const ModalPasses kCpuModalPasses;

}  // namespace cplab
