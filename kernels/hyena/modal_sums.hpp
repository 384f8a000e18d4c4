#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <numeric>
#include <vector>

#include "kernels/hyena/modal_blocks.hpp"
#include "kernels/hyena/tiles.hpp"

namespace cplab::tiles {

/// Computes, for each mode, the sum over a chunk's tokens of decay^distance x gate x values, where the
/// distance is counted from one end of the chunk. That is all that crosses a chunk's edge, and it needs no
/// recurrence: with distance = 16 x row + column, the sum over a tile's rows is one small matrix product, and
/// the columns are weighted once at the end. The modes are sorted from slow to fast, so that a far tile can
/// leave out those that have died away.
class ModalSums {
 public:
  enum class End { first_token, last_token };

  ModalSums(const ChannelRow& gate, const ChannelRow& values, End end)
      : gate_(&gate), values_(&values), from_last_(end == End::last_token) {}

  void begin_channel(const ChannelModes& modes) {
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.begin() + modes.order,
              [&](int64_t a, int64_t b) { return std::strong_order(modes.rate[a], modes.rate[b]) < 0; });
    ModalState by_row{};
    for (int64_t i = 0; i < modes.order; ++i) {
      by_row[i] = by_token_[i] = std::exp(-modes.rate[order_[i]]);
      for (int64_t tokens = 1; tokens < kSide; tokens *= 2) by_row[i] *= by_row[i];
    }
    simd_->fill_powers(powers_.data() + (from_last_ ? kTokens - kSide : 0), kTokens / kSide,
                       from_last_ ? -kSide : kSide, by_row.data(), kDiedAway, by_tile_.data());
  }

  ModalState of(const Chunk& chunk) {
    const int64_t tiles = ceil_div(chunk.tokens, kTokens);
    scales_.resize(std::max<int64_t>(tiles, 1));
    scales_.front().fill(1);
    for (int64_t tile = 1; tile < tiles; ++tile) {
      for (int64_t i = 0; i < kSide; ++i) {
        const double scale = scales_[tile - 1][i] * by_tile_[i];
        scales_[tile][i] = scale * (scale >= kDiedAway);
      }
    }
    std::array<double, kSide * kSide> sums{};  // [mode, column]
    // The tiles are lined up with the chosen end and numbered from it, but taken in the order of memory.
    for (int64_t step = 0; step < tiles; ++step) {
      const int64_t tile = from_last_ ? tiles - 1 - step : step;
      const int64_t count = std::min(kTokens, round_up(chunk.tokens - tile * kTokens, simd::kBlock));
      const int64_t first = from_last_ ? chunk.tokens - tile * kTokens - count : tile * kTokens;
      simd::GatedStretch stretch{nullptr, input_.data(), input_.data(), 0};
      if (first >= 0 && first + count <= chunk.tokens) {
        const int64_t slot = chunk.offset + first;
        stretch = {gate_->at(slot), values_->at(slot), input_.data(), count};
      } else {
        load_gated(input_.data(), *gate_, *values_, chunk, {first, count});
      }
      simd_->sum_scaled_outer(sums.data(), scales_[tile].data(),
                              powers_.data() + (from_last_ ? kTokens - count : 0), stretch, count);
    }
    return over_columns(sums);
  }

 private:
  static constexpr int64_t kSide = simd::kSide;

  /// A token that has decayed by this factor is 100,000 times below float32's precision.
  static constexpr double kDiedAway = 1e-12;

  ModalState over_columns(const std::array<double, kSide * kSide>& sums) const {
    ModalState totals{};
    for (int64_t i = 0; i < kSide; ++i) {
      double total = 0;
#pragma GCC unroll 16
      for (int64_t step = 0; step < kSide; ++step)
        total = total * by_token_[i] + sums[i * kSide + (from_last_ ? step : kSide - 1 - step)];
      totals[order_[i]] = total;
    }
    return totals;
  }

  const simd::Primitives* simd_ = &simd::active();
  const ChannelRow* gate_;
  const ChannelRow* values_;
  bool from_last_;
  std::array<int64_t, kSide>
      order_{};  // The modes from the slowest to the fastest, as the members below have them.
  ModalState by_token_{};
  ModalState by_tile_{};
  std::vector<ModalState> scales_;  // The decay from each tile to the chosen end.
  Scratch powers_{kTokens};         // [row of a tile, mode]
  Scratch input_{kTokens};
};

}  // namespace cplab::tiles
