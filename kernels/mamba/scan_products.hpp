#pragma once

#include <vector>

#include "kernels/mamba/scan.hpp"

namespace cplab {

/// The steps of `scan_by_products` that a GPU does by kernels of its own.
struct ScanSteps {
  /// Returns the batched matrix product in float32, whatever the dtype of its factors. It is differentiable.
  at::Tensor (*wide_product)(const at::Tensor& left, const at::Tensor& right);

  /// Returns the weight of token j in the output of token i, as [blocks, heads, i, j] in `dtype`:
  ///
  ///   scores[i, j] * exp(through[i] - through[j]) * dt[j] if j <= i, and 0 otherwise.
  ///
  /// `scores` is float32 [blocks, groups, i, j]. `through` is float64 and `dt` is float32, and both are
  /// [blocks, heads, tokens]. It is differentiable.
  at::Tensor (*weigh_pairs)(const at::Tensor& scores, const at::Tensor& through, const at::Tensor& dt,
                            at::ScalarType dtype);

  /// Goes through each range of blocks, forwards or backwards, with a state that starts at zero. At each
  /// block it stores the state in the result, and then sets state = decay * state + added. `added` is
  /// contiguous float32 [blocks, heads, rows, columns], and `decay` is [blocks, heads, 1, 1]. Autograd does
  /// not record it.
  at::Tensor (*pass_states)(const at::Tensor& added, const at::Tensor& decay,
                            const std::vector<Range>& ranges, bool backwards);
};

/// Computes `chunked_scan` with each of its matrix products batched over all the blocks, which have
/// `block_tokens` tokens each. The factors have the dtype of x. The sums and the states are float32.
at::Tensor scan_by_products(const ScanInputs& inputs, const std::vector<Chunk>& chunks,
                            const CarryStates& carry, const ScanSteps& steps, int64_t block_tokens);

}  // namespace cplab
