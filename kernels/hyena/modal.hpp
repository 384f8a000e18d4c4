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

}  // namespace cplab
