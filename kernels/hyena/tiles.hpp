#pragma once

#include <ATen/ATen.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <vector>

#include "kernels/hyena/rows.hpp"
#include "kernels/layout/layout.hpp"
#include "kernels/simd/dispatch.hpp"

/// Helpers that the tuned CPU convolutions share. Those process one channel at a time, in tiles that fit the
/// L1 cache. They apply the gates as a tile is loaded and stored, so every tensor crosses the memory bus only
/// once.
namespace cplab::tiles {

inline constexpr int64_t kTokens = simd::kWindow;

/// Scratch floats, aligned for any vector width and charged to the rank's meter.
class Scratch {
 public:
  explicit Scratch(int64_t size)
      : storage_(c10::GetCPUAllocator()->allocate(size * sizeof(float))),
        data_(static_cast<float*>(storage_.get())) {
    std::fill_n(data_, size, 0.0F);
  }
  float* data() const { return data_; }

 private:
  c10::DataPtr storage_;
  float* data_;
};

/// The tile of a chunk that starts at its token `first`.
struct Tile {
  Range slots;   ///< The tile's real tokens, as slots of the rank.
  Range padded;  ///< The tile's tokens within the chunk, rounded up to whole blocks.

  Tile(const Chunk& chunk, int64_t first, int64_t most = kTokens)
      : slots{chunk.offset + first, std::min(most, chunk.tokens - first)},
        padded{first, round_up(slots.count, simd::kBlock)} {}
};

inline Range padding_of(const Chunk& chunk) {
  return {chunk.offset + chunk.tokens, chunk.slots - chunk.tokens};
}

/// Checks that the chunks lie within the inputs. Call it first, because the loops check no index.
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
                       simd::Destination to = simd::Destination::cache) {
  if (gate == nullptr) {
    std::copy_n(values, count, out);
  } else {
    simd::active().multiply(out, gate, values, count, to);
  }
}

/// Fills `tile` with gate * values at the chunk's tokens `wanted`, and with zeros where those reach past
/// either end of it.
inline void load_gated(float* tile, const ChannelRow& gate, const ChannelRow& values, const Chunk& chunk,
                       Range wanted) {
  const int64_t before = std::clamp<int64_t>(-wanted.begin, 0, wanted.count);
  const int64_t count = std::clamp<int64_t>(chunk.tokens - wanted.begin - before, 0, wanted.count - before);
  const int64_t slot = chunk.offset + wanted.begin + before;
  std::fill_n(tile, before, 0.0F);
  if (count > 0) apply_gate(tile + before, gate.at(slot), values.at(slot), count);
  std::fill(tile + before + count, tile + wanted.count, 0.0F);
}

/// Writes gate * tile to `slots` of `out`, if there is an `out`.
inline void store_gated(const ChannelRow& out, const ChannelRow& gate, Range slots, const float* tile) {
  if (out) apply_gate(out.at(slots.begin), gate.at(slots.begin), tile, slots.count, out.destination());
}

/// Takes the gradient of x2 * v, and stores the gradients of x2 and of v.
inline void store_input_grads(const GatedRows& grads, const GatedRows& inputs, Range slots,
                              const float* tile) {
  store_gated(*grads.x2, *inputs.v, slots, tile);
  store_gated(*grads.v, *inputs.x2, slots, tile);
}

}  // namespace cplab::tiles
