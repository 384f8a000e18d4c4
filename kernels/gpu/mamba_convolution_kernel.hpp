#pragma once

#include <cmath>

#include "kernels/gpu/tile.hpp"

/// Mamba-2's short convolution with its bias and SiLU, on tensors of [slots, channels]. A thread walks one
/// channel through a tile of tokens, with the last few inputs in registers. Neighbouring threads take
/// neighbouring channels, so each token's accesses are coalesced.
namespace cplab::gpu {

/// The arguments and the steps that the forward and backward kernels share.
template <class T>
struct TokenWalk {
  static constexpr int kThreads = 128;
  static constexpr int kTokens = 64;  ///< The slots in a tile.
  static constexpr int kTaps = 4;
  static constexpr int kInFlight = 8;  ///< How many tokens a thread loads before it uses the first.
  struct Shared {};
  using Taps = std::array<float, kTaps>;
  using Batch = std::array<float, kInFlight>;

  Table<ChunkSpan> chunks;
  const T* in;
  const float* weights;  ///< [kTaps + 1, channels]
  const float* halo;     ///< [halo tokens, channels]
  int64_t channels;

  CPLAB_HOST_DEVICE int64_t strips() const { return (channels + kThreads - 1) / kThreads; }
  int64_t blocks() const { return chunks.tiles * strips(); }

  /// One thread's place, weights and last inputs.
  struct Lane {
    int64_t tile;
    ChunkSpan chunk;
    int64_t first;
    int64_t channel;
    Taps taps;
    float bias;
    Taps window;

    /// Takes in the next token, and returns its convolution before SiLU.
    CPLAB_HOST_DEVICE float advance(float value) {
      float sum = bias;
      CPLAB_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        window[tap] = tap + 1 < kTaps ? window[(tap + 1) % kTaps] : value;
        sum += taps[tap] * window[tap];
      }
      return sum;
    }
  };

  /// Calls `body` with the lane of each thread that has a channel.
  template <class Block, class Body>
  CPLAB_HOST_DEVICE void for_each_lane(Block& block, const Body& body) const {
    block.each([&](int thread) {
      Lane lane{};
      lane.channel = block.index() % strips() * kThreads + thread;
      if (lane.channel >= channels) return;
      lane.tile = block.index() / strips();
      lane.chunk = chunks[chunks.find(lane.tile)];
      lane.first = (lane.tile - lane.chunk.first_tile) * kTokens;
      lane.bias = weights[kTaps * channels + lane.channel];
      CPLAB_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        lane.taps[tap] = weights[tap * channels + lane.channel];
        const int64_t token = lane.first + tap - kTaps;
        if (token >= 0) lane.window[tap] = value_of(in, lane, token);
        if (is_in_halo(lane, token)) lane.window[tap] = halo[halo_index(lane, token)];
      }
      body(lane);
    });
  }

  CPLAB_HOST_DEVICE int64_t index_of(const Lane& lane, int64_t token) const {
    return (lane.chunk.offset + token) * channels + lane.channel;
  }
  CPLAB_HOST_DEVICE static bool is_in_halo(const Lane& lane, int64_t token) {
    return token < 0 && token >= -lane.chunk.halo_count;
  }
  CPLAB_HOST_DEVICE int64_t halo_index(const Lane& lane, int64_t token) const {
    return (lane.chunk.halo_end + token) * channels + lane.channel;
  }

  /// These read `rows` at one token, or at several from `first` on. Past the chunk's last token, that is 0.
  CPLAB_HOST_DEVICE float value_of(const T* rows, const Lane& lane, int64_t token) const {
    return token < lane.chunk.tokens ? static_cast<float>(rows[index_of(lane, token)]) : 0;
  }
  CPLAB_HOST_DEVICE Batch values_of(const T* rows, const Lane& lane, int64_t first) const {
    Batch values;
    CPLAB_UNROLL
    for (int i = 0; i < kInFlight; ++i) values[i] = value_of(rows, lane, first + i);
    return values;
  }
};

template <class T>
struct TokenConvolutionKernel : TokenWalk<T> {
  using Base = TokenWalk<T>;

  T* out;

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, typename Base::Shared& /*shared*/) const {
    this->for_each_lane(block, [&](typename Base::Lane& lane) {
      const auto end = least<int64_t>(lane.first + Base::kTokens, lane.chunk.slots);
      for (int64_t first = lane.first; first < end; first += Base::kInFlight) {
        const typename Base::Batch values = this->values_of(this->in, lane, first);
        CPLAB_UNROLL
        for (int i = 0; i < Base::kInFlight; ++i) {
          const float sum = lane.advance(values[i]);
          if (first + i < end)
            out[this->index_of(lane, first + i)] =
                T(first + i < lane.chunk.tokens ? sum / (1 + expf(-sum)) : 0);
        }
      }
    });
  }
};

/// A token's gradient comes from its own sum and those of the next kTaps - 1 tokens. So a thread walks that
/// far past its tile, and writes each token's gradient that many tokens late.
template <class T>
struct TokenConvolutionBackwardKernel : TokenWalk<T> {
  using Base = TokenWalk<T>;
  using Base::kInFlight;
  using Base::kTaps;
  using typename Base::Lane;

  const T* grad_out;
  T* grad_in;
  float* halo_grad;
  float* weight_terms;  ///< [tiles, kTaps + 1, channels]

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, typename Base::Shared& /*shared*/) const {
    this->for_each_lane(block, [&](Lane& lane) {
      const auto end = least<int64_t>(lane.first + Base::kTokens, lane.chunk.slots);
      typename Base::Taps sum_grads{};  // Those of the latest tokens, with the very latest first.
      std::array<float, kTaps + 1> terms{};
      for (int64_t first = lane.first; first < end + kTaps - 1; first += kInFlight) {
        const typename Base::Batch values = this->values_of(this->in, lane, first);
        const typename Base::Batch given = this->values_of(grad_out, lane, first);
        CPLAB_UNROLL
        for (int i = 0; i < kInFlight; ++i) {
          const float sum = lane.advance(values[i]);
          const float sigmoid = 1 / (1 + expf(-sum));
          const float sum_grad = given[i] * sigmoid * (1 + sum * (1 - sigmoid));
          const float own = first + i < end ? sum_grad : 0;
          float late_grad = 0;
          CPLAB_UNROLL
          for (int tap = kTaps - 1; tap >= 0; --tap) {
            sum_grads[tap] = tap > 0 ? sum_grads[(tap + kTaps - 1) % kTaps] : sum_grad;
            late_grad += lane.taps[tap] * sum_grads[tap];
            terms[tap] += own * lane.window[tap];
          }
          terms[kTaps] += own;
          put(lane, first + i - (kTaps - 1), end, late_grad);
        }
      }
      CPLAB_UNROLL
      for (int tap = 0; tap <= kTaps; ++tap)
        weight_terms[(lane.tile * (kTaps + 1) + tap) * this->channels + lane.channel] = terms[tap];
    });
  }

  CPLAB_HOST_DEVICE void put(const Lane& lane, int64_t token, int64_t end, float grad) const {
    if (token >= lane.first && token < end) grad_in[this->index_of(lane, token)] = T(grad);
    if (Base::is_in_halo(lane, token)) halo_grad[this->halo_index(lane, token)] = grad;
  }
};

}  // namespace cplab::gpu
