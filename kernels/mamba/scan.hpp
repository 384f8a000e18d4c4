#pragma once

#include <functional>
#include <vector>

#include "kernels/layout/layout.hpp"
#include "kernels/tensors.hpp"

namespace cplab {

/// The selective scan of Mamba-2, for each head:
///
///   state[t] = exp(log_decay[t]) * state[t - 1] + outer(x[t], b[t])        y[t] = state[t] c[t]
///
/// x: [slots, heads, dim]; log_decay: [slots, heads]; b, c: [slots, groups, state size]. All are float32.
struct ScanInputs {
  at::Tensor x;
  at::Tensor log_decay;
  at::Tensor b;
  at::Tensor c;
};

/// A function that returns the state that enters each chunk. It is given the state that each chunk leaves
/// when started from zero, [chunks, heads, dim, state size], and the log of each chunk's total decay,
/// [chunks, heads, 1, 1].
using CarryStates = std::function<at::Tensor(const at::Tensor& left_states, const at::Tensor& log_decays)>;

/// Scans each chunk in blocks of tokens: matrix products within a block, and the recurrence only between
/// blocks. Without `carry`, chunks start from zero. Returns y, zero at padding. Differentiable.
at::Tensor chunked_scan(const ScanInputs& inputs, const std::vector<Chunk>& chunks, const CarryStates& carry);

}  // namespace cplab
