#pragma once

#include <functional>
#include <vector>

#include "kernels/layout/layout.hpp"
#include "kernels/tensors.hpp"

namespace cplab {

/// The selective scan of Mamba-2, for each head:
///
///   state[t] = exp(log_decay[t]) * state[t - 1] + dt[t] * outer(x[t], b[t])
///   y[t]     = state[t] c[t] + skip * x[t]
struct ScanInputs {
  at::Tensor x;          ///< [slots, heads, dim]
  at::Tensor bc;         ///< [slots, groups, 2 * state size]: b and then c, in the dtype of x.
  at::Tensor dt;         ///< Float32 [slots, heads].
  at::Tensor log_decay;  ///< Float32 [slots, heads].
  at::Tensor skip;       ///< Float32 [heads].
};

/// A function that returns the state that enters each chunk. It is given the state that each chunk leaves
/// when started from zero, as a matrix for each of [chunks, heads], and the log of each chunk's total decay,
/// [chunks, heads, 1, 1].
using CarryStates = std::function<at::Tensor(const at::Tensor& left_states, const at::Tensor& log_decays)>;

/// Scans each chunk in blocks of tokens: matrix products within a block, and the recurrence only between
/// blocks. Without `carry`, chunks start from zero. It returns y in the dtype of x, with zeros at the
/// padding, and is differentiable. On the CPU, x must be float32.
at::Tensor chunked_scan(const ScanInputs& inputs, const std::vector<Chunk>& chunks, const CarryStates& carry);

/// The CPU's `chunked_scan`, which takes one block at a time through all of its products while it is in the
/// cache. A GPU's is `scan_by_products`.
at::Tensor scan_on_cpu(const ScanInputs& inputs, const std::vector<Chunk>& chunks, const CarryStates& carry);

}  // namespace cplab
