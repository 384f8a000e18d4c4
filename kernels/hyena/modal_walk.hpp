#pragma once

#include <array>

#include "kernels/hyena/modal_blocks.hpp"
#include "kernels/hyena/tiles.hpp"

namespace cplab::tiles {

using simd::kSide;

/// Runs the block recurrence of modal_blocks.hpp on one thread, one channel at a time. A chunk's blocks start
/// at its first token, and the last block is filled up with zeros.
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

  /// Call this after `convolve` on the same chunk. `left_grad` is the gradient of the state after the chunk's
  /// last token.
  void convolve_backward(const Chunk& chunk, const ChannelRow& grad_out, const GatedRows& grads,
                         const ModalState& left_grad) {
    const bool ends_with_a_block = chunk.tokens % simd::kBlock == 0;
    ModalState adjoint = ends_with_a_block ? left_grad : ModalState{};
    for (int64_t first = round_up(chunk.tokens, kTokens) - kTokens; first >= 0; first -= kTokens) {
      const Tile tile(chunk, first);
      const int64_t n = tile.padded.count;
      const float* const states = states_at(first);
      load_gated(input_.data(), *inputs_.x2, *inputs_.v, chunk, tile.padded);
      load_gated(grad_.data(), *inputs_.x1, grad_out, chunk, tile.padded);
      simd_->multiply_rows(result_.data(), grad_.data(), backwards_.within.data(), n, false);
      simd_->multiply_rows(adjoints_.data(), grad_.data(), backwards_.read.data(), n, false);
      if (tile.slots.count < n) pull_back_tail(tile.slots.count, states, left_grad);
      // Each row of `adjoints_` holds the gradient that a block's outputs give to the state before it. The
      // scan turns that into the whole gradient of the state after it.
      simd_->scan(adjoints_.data() + n - kSide, n / kSide, -kSide, adjoint.data(), blocks_.decay.data());
      simd_->multiply_rows(result_.data(), adjoints_.data(), backwards_.write.data(), n, true);
      simd_->sum_outer(block_grads_.write.data(), input_.data(), adjoints_.data(), n);
      simd_->sum_products(block_grads_.decay.data(), states, adjoints_.data(), n);
      simd_->sum_outer(block_grads_.within.data(), input_.data(), grad_.data(), n);
      simd_->sum_outer(block_grads_.read.data(), states, grad_.data(), n);
      store_input_grads(grads, inputs_, tile.slots, result_.data());
    }
  }

 private:
  float* states_at(int64_t token) const { return states_.data() + (remembers_ ? token : 0); }

  /// Loads a tile, and fills `states` with the state before each of its blocks.
  void advance(const Chunk& chunk, Range tokens, float* states, ModalState& state) {
    load_gated(input_.data(), *inputs_.x2, *inputs_.v, chunk, tokens);
    simd_->multiply_rows(states, input_.data(), blocks_.write.data(), tokens.count, false);
    simd_->scan(states, tokens.count / kSide, kSide, state.data(), blocks_.decay.data());
  }

  /// Passes `left_grad` back through the end of a tile whose `tokens` stop short of its last block. With r
  /// tokens z in the unfinished block, and s the state before that block, the chunk leaves
  ///
  ///   decay^r s + the sum over j < r of decay^(r - 1 - j) z[j].
  ///
  /// Those powers are rows of the `write` matrix, whose row i is decay^(15 - i).
  void pull_back_tail(int64_t tokens, const float* states, const ModalState& left_grad) {
    const int64_t count = tokens % kSide;
    const int64_t block = tokens - count;
    for (int64_t mode = 0; mode < kSide; ++mode) {
      const auto pull_back = [&](int64_t age, float value, float& value_grad) {
        const int64_t entry = (kSide - 1 - age) * kSide + mode;
        value_grad += static_cast<float>(left_grad[mode] * blocks_.write[entry]);
        block_grads_.write[entry] += left_grad[mode] * value;
      };
      pull_back(count, states[block + mode], adjoints_.data()[block + mode]);
      for (int64_t j = 0; j < count; ++j)
        pull_back(count - 1 - j, input_.data()[block + j], result_.data()[block + j]);
    }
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
