#pragma once

#include <ATen/ATen.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <vector>

#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/parallel.hpp"

/// What the tuned convolutions share. They walk one channel at a time in tiles that fit the L1 cache, and
/// apply the gates as a tile comes in and goes out, so every tensor crosses the memory bus once.
namespace cplab::tiles {

inline constexpr int64_t kTokens = simd::kWindow;

/// A result of this size, with the inputs beside it, would not stay in a core's share of the caches.
inline constexpr int64_t kValuesBeyondCache = int64_t{1} << 21;

/// Shares the channels among the rank's threads, and sees their writes through to memory.
inline void for_channels(int64_t count, const std::function<void(Range)>& body) {
  parallel_for(count, 1, [&](Range channels) {
    body(channels);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  });
}

/// Scratch floats, aligned for any vector width and charged to the rank's meter.
class Scratch {
 public:
  explicit Scratch(int64_t size)
      : storage_(at::zeros({size}, at::kFloat)), data_(storage_.data_ptr<float>()) {}
  float* data() const { return data_; }

 private:
  at::Tensor storage_;
  float* data_;
};

/// A [channels, slots] tensor as rows of float32, converted only if it is not that already.
class Rows {
 public:
  explicit Rows(const at::Tensor& tensor) {
    if (!tensor.defined()) return;
    tensor_ = tensor.to(at::kFloat);
    if (tensor_.stride(1) != 1) tensor_ = tensor_.contiguous();
    data_ = tensor_.data_ptr<float>();
    stride_ = tensor_.stride(0);
    if (tensor_.numel() >= kValuesBeyondCache) destination_ = simd::Destination::memory;
  }

  /// Uninitialised rows of the same shape, or none if `like` is undefined.
  static Rows empty_like(const at::Tensor& like) {
    return Rows(like.defined() ? at::empty(like.sizes(), at::kFloat) : like);
  }

  const at::Tensor& tensor() const { return tensor_; }
  simd::Destination destination() const { return destination_; }

  /// Null if the tensor is undefined.
  float* at(int64_t channel, int64_t slot) const {
    return data_ == nullptr ? nullptr : data_ + channel * stride_ + slot;
  }

  void clear(int64_t channel, Range slots) const {
    if (data_ != nullptr) std::fill_n(at(channel, slots.begin), slots.count, 0.0F);
  }

 private:
  at::Tensor tensor_;
  float* data_ = nullptr;
  int64_t stride_ = 0;
  simd::Destination destination_ = simd::Destination::cache;
};

struct GatedRows {
  Rows x1;
  Rows x2;
  Rows v;

  static GatedRows of(const Gated& gated) { return {Rows(gated.x1), Rows(gated.x2), Rows(gated.v)}; }
  static GatedRows empty_like(const Gated& gated) {
    return {Rows::empty_like(gated.x1), Rows::empty_like(gated.x2), Rows::empty_like(gated.v)};
  }

  Gated tensors() const { return {x1.tensor(), x2.tensor(), v.tensor()}; }

  void clear(int64_t channel, Range slots) const {
    for (const Rows* rows : {&x1, &x2, &v}) rows->clear(channel, slots);
  }
};

/// The tile of a chunk that starts at its token `first`.
struct Tile {
  Range slots;   ///< Its real tokens, as slots of the rank.
  Range padded;  ///< As tokens of the chunk, rounded up to whole blocks.

  Tile(const Chunk& chunk, int64_t first, int64_t most = kTokens)
      : slots{chunk.offset + first, std::min(most, chunk.tokens - first)},
        padded{first, round_up(slots.count, simd::kBlock)} {}
};

inline Range padding_of(const Chunk& chunk) {
  return {chunk.offset + chunk.tokens, chunk.slots - chunk.tokens};
}

/// The loops below trust their indices, so this is checked first.
inline void require_fit(const Gated& inputs, const std::vector<Chunk>& chunks) {
  const int64_t slots = chunks.empty() ? 0 : chunks.back().offset + chunks.back().slots;
  TORCH_CHECK(inputs.v.dim() == 2 && inputs.v.size(1) == slots, "expected [channels, ", slots, "], not ",
              inputs.v.sizes());
  for (const at::Tensor& gate : {inputs.x1, inputs.x2}) {
    TORCH_CHECK(!gate.defined() || gate.sizes() == inputs.v.sizes(), "a gate does not fit ",
                inputs.v.sizes());
  }
}

/// out = gate * values. A null gate is 1.
inline void apply_gate(float* out, const float* gate, const float* values, int64_t count,
                       simd::Destination to) {
  if (gate == nullptr) {
    std::copy_n(values, count, out);
  } else {
    simd::active().multiply(out, gate, values, count, to);
  }
}

/// Fills `tile` with gate * values at the chunk's tokens `wanted`, and with zeros where those reach past
/// either end of it.
inline void load_gated(float* tile, const Rows& gate, const Rows& values, int64_t channel, const Chunk& chunk,
                       Range wanted) {
  const int64_t before = std::clamp<int64_t>(-wanted.begin, 0, wanted.count);
  const int64_t count = std::clamp<int64_t>(chunk.tokens - wanted.begin - before, 0, wanted.count - before);
  const int64_t slot = chunk.offset + wanted.begin + before;
  std::fill_n(tile, before, 0.0F);
  if (count > 0)
    apply_gate(tile + before, gate.at(channel, slot), values.at(channel, slot), count,
               simd::Destination::cache);
  std::fill(tile + before + count, tile + wanted.count, 0.0F);
}

/// Writes gate * tile to `slots` of `out`, if there is an `out`.
inline void store_gated(const Rows& out, const Rows& gate, int64_t channel, Range slots, const float* tile) {
  if (float* target = out.at(channel, slots.begin))
    apply_gate(target, gate.at(channel, slots.begin), tile, slots.count, out.destination());
}

/// From the gradient of x2 * v to those of x2 and v.
inline void store_input_grads(const GatedRows& grads, const GatedRows& inputs, int64_t channel, Range slots,
                              const float* tile) {
  store_gated(grads.x2, inputs.v, channel, slots, tile);
  store_gated(grads.v, inputs.x2, channel, slots, tile);
}

}  // namespace cplab::tiles
