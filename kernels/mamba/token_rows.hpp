#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "kernels/layout/layout.hpp"
#include "kernels/simd/simd.hpp"
#include "kernels/tensors.hpp"
#include "runtime/parallel.hpp"

/// Helpers that Mamba's CPU kernels share. Their tensors are contiguous float32, with a row for each slot.
namespace cplab::token_rows {

/// Returns where a slot's row starts, or null if the tensor is undefined.
inline float* row_of(const at::Tensor& tensor, int64_t slot) {
  return tensor.defined() ? tensor.data_ptr<float>() + slot * c10::multiply_integers(tensor.sizes().slice(1))
                          : nullptr;
}

/// Returns a tensor like `like`, with zeros at the chunks' padding and nothing yet at their tokens.
inline at::Tensor padded_like(const at::Tensor& like, const std::vector<Chunk>& chunks) {
  const at::Tensor result = at::empty(like.sizes(), like.options());
  for (const Chunk& chunk : chunks)
    std::fill(row_of(result, chunk.offset + chunk.tokens), row_of(result, chunk.offset + chunk.slots), 0.0F);
  return result;
}

/// Returns where a result like `like` should go. It bypasses the caches if it is large and each stretch along
/// its last axis fills whole cache lines.
inline simd::Destination destination_of(const at::Tensor& like) {
  return like.numel() >= simd::kValuesBeyondCache && like.size(-1) % simd::kLine == 0
             ? simd::Destination::memory
             : simd::Destination::cache;
}

/// Shares `count` tasks among the rank's threads, and makes their stores past the caches visible.
inline void share(int64_t count, const std::function<void(Range)>& body) {
  parallel_for(count, 1, [&](Range own) {
    body(own);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  });
}

}  // namespace cplab::token_rows
