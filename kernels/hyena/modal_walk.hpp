#pragma once

#include <array>

#include "kernels/hyena/modal_blocks.hpp"
#include "kernels/hyena/tiles.hpp"

namespace cplab::tiles {

using simd::kSide;
using ModalState = std::array<double, kSide>;

/// Runs the block recurrence of modal_blocks.hpp on one thread, one channel at a time. When it computes
/// outputs, a chunk's blocks start at the chunk's first token. When it computes the state that a chunk
/// leaves, they end at the last token, and the first block is padded with zeros in front.
class ModalWalk {
 public:
  /// `remembered` is the number of tokens whose states are kept for a backward pass. It is the length of the
  /// longest chunk, or 0 if no backward pass follows.
  ModalWalk(const GatedRows& inputs, int64_t remembered)
      : inputs_(inputs), remembers_(remembered > 0), states_(remembered + 2 * kTokens) {}

  void begin_channel(const ChannelModes& modes) {
    blocks_ = blocks_of(modes);
    if (!remembers_) return;
    backwards_ = transposed(blocks_);
    block_grads_ = {};
  }

  const GatedRows& inputs() const { return inputs_; }
  const ModalBlocks<double>& block_grads() const { return block_grads_; }

  /// Writes gate * convolution to `out`.
  void convolve(const Chunk& chunk, ModalState state, const ChannelRow& out, const ChannelRow& gate) {
    for (int64_t first = 0; first < chunk.tokens; first += kTokens) {
      const Tile tile(chunk, first);
      float* const states = states_at(first);
      advance(chunk, tile.padded, states, state);
      if (!out) continue;
      simd_->multiply_rows(result_.data(), input_.data(), blocks_.within.data(), tile.padded.count, false);
      simd_->multiply_rows(result_.data(), states, blocks_.read.data(), tile.padded.count, true);
      store_gated(out, gate, tile.slots, result_.data());
    }
  }

  /// Call this after `convolve` on the same chunk. It returns the gradient of the chunk's entering state.
  ModalState convolve_backward(const Chunk& chunk, const ChannelRow& grad_out, const GatedRows& grads) {
    ModalState adjoint{};
    for (int64_t first = round_up(chunk.tokens, kTokens) - kTokens; first >= 0; first -= kTokens) {
      const Tile tile(chunk, first);
      const int64_t n = tile.padded.count;
      load_gated(grad_.data(), *inputs_.x1, grad_out, chunk, tile.padded);
      simd_->multiply_rows(adjoints_.data(), grad_.data(), backwards_.read.data(), n, false);
      retreat(chunk, tile.padded, states_at(first), adjoint);
      simd_->multiply_rows(result_.data(), grad_.data(), backwards_.within.data(), n, true);
      simd_->sum_outer(block_grads_.within.data(), input_.data(), grad_.data(), n);
      simd_->sum_outer(block_grads_.read.data(), states_at(first), grad_.data(), n);
      store_input_grads(grads, inputs_, tile.slots, result_.data());
    }
    return adjoint;
  }

  ModalState left_state(const Chunk& chunk) {
    ModalState state{};
    for (int64_t tile = ceil_div(chunk.tokens, kTokens); tile-- > 0;) {
      advance(chunk, from_the_end(chunk, tile), states_at(tile * kTokens), state);
    }
    return state;
  }

  /// The backward pass of `left_state`, which must just have run on the same chunk.
  void left_state_backward(const Chunk& chunk, ModalState adjoint, const GatedRows& grads) {
    for (int64_t tile = 0; tile < ceil_div(chunk.tokens, kTokens); ++tile) {
      const Range tokens = from_the_end(chunk, tile);
      std::fill_n(adjoints_.data(), tokens.count, 0.0F);
      retreat(chunk, tokens, states_at(tile * kTokens), adjoint);
      const int64_t zeros = std::max<int64_t>(-tokens.begin, 0);
      store_input_grads(grads, inputs_, {chunk.offset + tokens.begin + zeros, tokens.count - zeros},
                        result_.data() + zeros);
    }
  }

 private:
  static Range from_the_end(const Chunk& chunk, int64_t tile) {
    const int64_t end = chunk.tokens - tile * kTokens;
    const int64_t count = std::min(kTokens, round_up(end, simd::kBlock));
    return {end - count, count};
  }

  float* states_at(int64_t token) const { return states_.data() + (remembers_ ? token : 0); }

  /// Loads a tile, and fills `states` with the state before each of its blocks.
  void advance(const Chunk& chunk, Range tokens, float* states, ModalState& state) {
    load_gated(input_.data(), *inputs_.x2, *inputs_.v, chunk, tokens);
    simd_->multiply_rows(states, input_.data(), blocks_.write.data(), tokens.count, false);
    simd_->scan(states, tokens.count / kSide, kSide, state.data(), blocks_.decay.data());
  }

  /// The backward pass of `advance`. On entry, `adjoints_` holds the gradient that each block's outputs give
  /// to the state before that block. On exit, `result_` holds the part of the inputs' gradient that flows
  /// through the states.
  void retreat(const Chunk& chunk, Range tokens, const float* states, ModalState& adjoint) {
    const int64_t n = tokens.count;
    load_gated(input_.data(), *inputs_.x2, *inputs_.v, chunk, tokens);
    simd_->scan(adjoints_.data() + n - kSide, n / kSide, -kSide, adjoint.data(), blocks_.decay.data());
    simd_->sum_outer(block_grads_.write.data(), input_.data(), adjoints_.data(), n);
    simd_->sum_products(block_grads_.decay.data(), states, adjoints_.data(), n);
    simd_->multiply_rows(result_.data(), adjoints_.data(), backwards_.write.data(), n, false);
  }

  ModalBlocks<float> blocks_;
  ModalBlocks<float> backwards_;
  ModalBlocks<double> block_grads_;
  const simd::Primitives* simd_ = &simd::active();
  GatedRows inputs_;
  bool remembers_;
  Scratch states_;
  Scratch input_{kTokens};
  Scratch grad_{kTokens};
  Scratch adjoints_{kTokens};
  Scratch result_{kTokens};
};

}  // namespace cplab::tiles
