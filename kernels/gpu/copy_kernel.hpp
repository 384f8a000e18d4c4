#pragma once

#include "kernels/gpu/grid.hpp"

namespace cplab::gpu {

/// One run of a layout, measured in the kernel's `Unit`s.
struct CopySpan {
  int64_t first_tile;
  int64_t part;
  int64_t whole;
  int64_t count;
  int64_t gap;  ///< How many units of the whole are skipped after each slot.
};

/// Shards or unshards: copies runs between two tensors [rows, slots, ...]. `Unit` is the widest type that all
/// their offsets are multiples of. A block takes one tile of one run in one row.
template <class Unit>
struct CopyKernel {
  static constexpr int kThreads = 256;
  static constexpr int kInFlight = 4;
  static constexpr int64_t kTile = int64_t{kThreads} * kInFlight;
  struct Shared {};

  Table<CopySpan> spans;
  Unit* whole;
  Unit* part;
  int64_t rows;
  int64_t whole_row;
  int64_t part_row;
  int64_t slot;
  bool takes;  ///< Whether it copies from the whole to the part, or the other way.

  int64_t blocks() const { return rows * spans.tiles; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& /*shared*/) const {
    const int64_t row = block.index() / spans.tiles;
    const int64_t tile = block.index() % spans.tiles;
    const CopySpan span = spans[spans.find(tile)];
    const auto place = [&](int64_t unit, bool in_whole) {
      if (!in_whole) return part + row * part_row + span.part + unit;
      return whole + row * whole_row + span.whole + unit + (span.gap == 0 ? 0 : unit / slot * span.gap);
    };
    block.each([&](int thread) {
      const int64_t first = (tile - span.first_tile) * kTile + thread;
      std::array<Unit, kInFlight> held{};
      CPLAB_UNROLL
      for (int64_t i = 0; i < kInFlight; ++i) {
        if (const int64_t unit = first + i * kThreads; unit < span.count)
          held[i] = load<Unit>(place(unit, takes));
      }
      CPLAB_UNROLL
      for (int64_t i = 0; i < kInFlight; ++i) {
        if (const int64_t unit = first + i * kThreads; unit < span.count) store(place(unit, !takes), held[i]);
      }
    });
  }
};

}  // namespace cplab::gpu
