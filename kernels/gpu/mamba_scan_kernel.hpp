#pragma once

#include <cmath>

#include "kernels/gpu/grid.hpp"

/// The steps of Mamba-2's scan that are not matrix products. `ScanSteps` in kernels/mamba/scan_products.hpp
/// states their contracts. To tell it from a thread block, a block of the scan's tokens is called a tile
/// here.
namespace cplab::gpu {

/// The arguments of the kernels that weigh the pairs (i, j) of a tile's tokens. Thread j takes column j.
struct TilePairs {
  static constexpr int kThreads = 128;  ///< A tile has at most this many tokens.

  const float* scores;    ///< [tiles, groups, tokens, tokens]
  const double* through;  ///< [tiles, heads, tokens]
  const float* dt;        ///< [tiles, heads, tokens]
  int64_t tiles;
  int64_t heads;
  int64_t heads_per_group;
  int tokens;

  /// In these, `head` counts through the heads of all the tiles.
  CPLAB_HOST_DEVICE int64_t pair(int64_t head, int i, int j) const {
    return (head * tokens + i) * tokens + j;
  }
  CPLAB_HOST_DEVICE float score(int64_t head, int i, int j) const {
    return scores[pair(head / heads_per_group, i, j)];
  }
  CPLAB_HOST_DEVICE float decay(int64_t head, int i, int j) const {
    return expf(static_cast<float>(through[head * tokens + i] - through[head * tokens + j]));
  }
};

/// A thread block takes one head of one tile.
template <class T>
struct WeighPairsKernel : TilePairs {
  struct Shared {};

  T* weights;

  int64_t blocks() const { return tiles * heads; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& /*shared*/) const {
    constexpr int kInFlight = 8;
    const int64_t head = block.index();
    block.each([&](int j) {
      if (j >= tokens) return;
      const float step = dt[head * tokens + j];
      for (int first = 0; first < tokens; first += kInFlight) {
        std::array<float, kInFlight> values;
        CPLAB_UNROLL
        for (int i = 0; i < kInFlight; ++i)
          values[i] = j <= first + i ? score(head, first + i, j) * decay(head, first + i, j) * step : 0;
        CPLAB_UNROLL
        for (int i = 0; i < kInFlight; ++i) weights[pair(head, first + i, j)] = T(values[i]);
      }
    });
  }
};

/// The gradient of the scores, which is a sum over a group's heads. A thread block takes one row of one
/// group.
template <class T>
struct ScoreGradsKernel : TilePairs {
  struct Shared {};

  const T* weight_grads;
  float* score_grads;

  int64_t blocks() const { return tiles * heads / heads_per_group * tokens; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& /*shared*/) const {
    const int64_t group = block.index() / tokens;
    const auto i = static_cast<int>(block.index() % tokens);
    block.each([&](int j) {
      if (j >= tokens) return;
      float sum = 0;
      for (int64_t head = group * heads_per_group; j <= i && head < (group + 1) * heads_per_group; ++head)
        sum += static_cast<float>(weight_grads[pair(head, i, j)]) * decay(head, i, j) * dt[head * tokens + j];
      score_grads[pair(group, i, j)] = sum;
    });
  }
};

/// The gradients of `through` and `dt`. With E = weight_grads * scores * decay, dt[j] gets the sum of column
/// j. through[i] gets the sum of row i of E dt, less the sum of its column i. A thread block takes one head
/// of one tile, a few rows at a time. Those two sums nearly cancel later on, so both are in float64.
template <class T>
struct DecayGradsKernel : TilePairs {
  static constexpr int kRows = 32;
  struct Shared {
    std::array<std::array<float, kThreads + 1>, kRows>
        terms;  ///< The odd length spreads rows over the banks.
    std::array<double, kThreads> columns;
    std::array<double, kThreads> rows;
    std::array<float, kThreads> steps;
  };

  const T* weight_grads;
  double* through_grads;
  float* dt_grads;

  int64_t blocks() const { return tiles * heads; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    const int64_t head = block.index();
    block.each([&](int j) {
      shared.columns[j] = 0;
      shared.steps[j] = j < tokens ? dt[head * tokens + j] : 0;
    });
    for (int first = 0; first < tokens; first += kRows) {
      block.each([&](int j) {
        double sum = 0;
        for (int i = first; i < first + kRows; ++i) {
          const float term = j <= i ? static_cast<float>(weight_grads[pair(head, i, j)]) * score(head, i, j) *
                                          decay(head, i, j)
                                    : 0;
          shared.terms[i - first][j] = term;
          sum += term;
        }
        shared.columns[j] += sum;
      });
      block.each([&](int row) {
        if (row >= kRows) return;
        double sum = 0;
        for (int j = 0; j <= first + row; ++j) sum += double{shared.terms[row][j]} * shared.steps[j];
        shared.rows[first + row] = sum;
      });
    }
    block.each([&](int j) {
      if (j >= tokens) return;
      through_grads[head * tokens + j] = shared.rows[j] - shared.columns[j] * shared.steps[j];
      dt_grads[head * tokens + j] = static_cast<float>(shared.columns[j]);
    });
  }
};

/// The tiles of one chunk.
struct TileRange {
  int64_t first_tile;
  int64_t count;
};

/// A thread follows one value of the state through the tiles of one chunk, so one kernel does for any length.
struct PassStatesKernel {
  static constexpr int kThreads = 128;
  static constexpr int kInFlight = 8;
  struct Shared {};

  Table<TileRange> chunks;
  const float* added;  ///< [tiles, heads, values]
  const float* decay;  ///< [tiles, heads]
  float* states;
  int64_t heads;
  int64_t values;
  bool backwards;

  CPLAB_HOST_DEVICE int64_t lanes() const { return chunks.size * heads * values; }
  int64_t blocks() const { return (lanes() + kThreads - 1) / kThreads; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      if (const int64_t lane = block.index() * kThreads + thread; lane < lanes())
        follow(chunks[lane / values / heads], lane / values % heads, lane % values);
    });
  }

  CPLAB_HOST_DEVICE void follow(TileRange chunk, int64_t head, int64_t value) const {
    const auto head_at = [&](int64_t step) {
      return (chunk.first_tile + (backwards ? chunk.count - 1 - step : step)) * heads + head;
    };
    float state = 0;
    for (int64_t first = 0; first < chunk.count; first += kInFlight) {
      std::array<float, kInFlight> terms{};
      std::array<float, kInFlight> factors{};
      CPLAB_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i >= chunk.count) continue;
        terms[i] = added[head_at(first + i) * values + value];
        factors[i] = decay[head_at(first + i)];
      }
      CPLAB_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i < chunk.count) states[head_at(first + i) * values + value] = state;
        state = factors[i] * state + terms[i];
      }
    }
  }
};

}  // namespace cplab::gpu
