#pragma once

#include <array>
#include <cmath>

#include "kernels/hyena/modal_blocks.hpp"
#include "kernels/hyena/tiles.hpp"

namespace cplab::tiles {

/// Computes, for each mode, the sum over a chunk's tokens of decay^distance x gate x values, where the
/// distance is counted from one end of the chunk. That is all that crosses a chunk's edge, and it needs no
/// recurrence: with distance = 16 x row + column, the sum over a tile's rows is one small matrix product, and
/// the columns are weighted once at the end.
class ModalSums {
 public:
  enum class End { first_token, last_token };

  ModalSums(const ChannelRow& gate, const ChannelRow& values, End end)
      : gate_(&gate), values_(&values), from_last_(end == End::last_token) {}

  void begin_channel(const ChannelModes& modes) {
    ModalState by_row{};
    for (int64_t mode = 0; mode < modes.order; ++mode) {
      by_token_[mode] = std::exp(-modes.rate[mode]);
      by_row[mode] = std::exp(-modes.rate[mode] * kSide);
    }
    ModalState power;
    power.fill(1);
    for (int64_t distance = 0; distance < kRows; ++distance) {
      float* const row = powers_.data() + (from_last_ ? kRows - 1 - distance : distance) * kSide;
      for (int64_t mode = 0; mode < kSide; ++mode) row[mode] = static_cast<float>(power[mode]);
      for (int64_t mode = 0; mode < kSide; ++mode) {
        const double next = power[mode] * by_row[mode];
        power[mode] = next < kNegligiblePower ? 0 : next;
      }
    }
    by_tile_ = power;
  }

  ModalState of(const Chunk& chunk) const {
    std::array<double, kSide * kSide> sums{};  // [mode, column]
    // The tiles are lined up with the chosen end, and taken from the farthest to the nearest.
    for (int64_t tile = ceil_div(chunk.tokens, kTokens); tile-- > 0;) {
      const int64_t count = std::min(kTokens, round_up(chunk.tokens - tile * kTokens, simd::kBlock));
      const int64_t first = from_last_ ? chunk.tokens - tile * kTokens - count : tile * kTokens;
      load_gated(input_.data(), *gate_, *values_, chunk, {first, count});
      // After a chunk's last tile comes the first of the next chunk or channel, which is usually just as
      // long.
      const int64_t earlier = tile > 0 ? first - kTokens : 2 * chunk.slots - kTokens;
      const int64_t next = chunk.offset + (from_last_ ? first + count : earlier);
      simd_->decay_and_sum_outer(sums.data(), by_tile_.data(),
                                 powers_.data() + (from_last_ ? kTokens - count : 0), input_.data(), count,
                                 {(*gate_ ? gate_ : values_)->at(next), values_->at(next)});
    }
    ModalState total{};
    for (int64_t distance = kSide; distance-- > 0;) {
      const int64_t column = from_last_ ? kSide - 1 - distance : distance;
      for (int64_t mode = 0; mode < kSide; ++mode)
        total[mode] = total[mode] * by_token_[mode] + sums[mode * kSide + column];
    }
    return total;
  }

 private:
  static constexpr int64_t kSide = simd::kSide;
  static constexpr int64_t kRows = kTokens / kSide;

  const simd::Primitives* simd_ = &simd::active();
  const ChannelRow* gate_;
  const ChannelRow* values_;
  bool from_last_;
  ModalState by_token_{};
  ModalState by_tile_{};
  Scratch powers_{kTokens};  // [row of a tile, mode]
  Scratch input_{kTokens};
};

}  // namespace cplab::tiles
