#pragma once

#include "kernels/gpu/modal_scan.hpp"

/// Each direction of the scan takes three kernels. The first computes the state that each tile leaves when
/// started from zero. The second chains those into the state that enters each tile. The third computes the
/// results. The outputs of the first two are float64 [channels, tiles, kModes].
namespace cplab::gpu {

/// The arguments of the kernels in which each thread block takes one tile.
struct ModalTiles {
  static constexpr int kThreads = TileScan::kThreads;

  Table<ChunkSpan> chunks;
  ModeArrays modes;
  int64_t channels;

  int64_t blocks() const { return channels * chunks.tiles; }
};

template <class T>
struct ModalSummaryKernel : ModalTiles {
  struct Shared {
    Decays decays;
    Tile<kTileTokens> in;
    TileScan scan;
  };

  Rows<const T> gate;
  Rows<const T> values;
  bool backwards;
  double* passed;

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    const TilePlace place = TilePlace::of(block.index(), chunks);
    block.each([&](int thread) {
      TileMover<T, kThreads>{&place, thread}.fill(shared.in, gate, values);
      TileScan::load_decays(shared.decays, modes, place.channel, thread);
    });
    block.each([&](int thread) { shared.scan.walk(shared.decays, shared.in, thread, backwards); });
    block.each([&](int thread) { shared.scan.total(shared.decays, thread); });
    block.each([&](int thread) {
      if (thread < kModes)
        passed[block.index() * kModes + thread] =
            shared.scan.after(shared.decays, thread, TileScan::kTeams, 0);
    });
  }
};

/// A thread follows one mode of one channel through the tiles of one chunk.
struct ModalCarryKernel {
  static constexpr int kThreads = 128;
  static constexpr int kInFlight = 8;
  struct Shared {};

  ModalTiles tiles;
  bool backwards;
  const double* passed;
  /// [chunks, channels, order], or null for zeros. Going backwards, it joins at a chunk's last token. That
  /// may be inside a tile, so it is left out of what enters that tile, and ModalBackwardKernel adds it.
  const double* initial;
  double* entering;
  double* left;  ///< The state that leaves each chunk, laid out like `initial`.

  CPLAB_HOST_DEVICE int64_t lanes() const { return tiles.chunks.size * tiles.channels * kModes; }
  int64_t blocks() const { return (lanes() + kThreads - 1) / kThreads; }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      if (const int64_t lane = block.index() * kThreads + thread; lane < lanes())
        follow(lane / kModes / tiles.channels, lane / kModes % tiles.channels, lane % kModes);
    });
  }

  CPLAB_HOST_DEVICE void follow(int64_t index, int64_t channel, int64_t mode) const {
    const ChunkSpan chunk = tiles.chunks[index];
    const auto tiles_up_to = [&](int64_t token) {
      return (token - chunk.origin + kTileTokens - 1) / kTileTokens;
    };
    const auto place_of = [&](int64_t tile) {
      return (channel * tiles.chunks.tiles + chunk.first_tile + tile) * kModes + mode;
    };
    const int64_t real = tiles_up_to(chunk.tokens);
    const auto step_place = [&](int64_t step) { return place_of(backwards ? real - 1 - step : step); };
    const int order = tiles.modes.order;
    const int64_t own = (index * tiles.channels + channel) * order + mode;

    const double rate = mode < order ? tiles.modes.rate[channel * order + mode] : 0;
    const double decay = exp(-rate * kTileTokens);
    const double start = mode < order && initial != nullptr ? initial[own] : 0;
    const auto last_tile_tokens = static_cast<double>(chunk.tokens - (real - 1) * kTileTokens);
    const double joining = backwards ? start * exp(-rate * last_tile_tokens) : 0;
    double state = backwards ? 0 : start;
    for (int64_t first = 0; first < real; first += kInFlight) {
      std::array<double, kInFlight> added{};
      CPLAB_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i < real) added[i] = passed[step_place(first + i)];
      }
      CPLAB_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i >= real) continue;
        entering[step_place(first + i)] = state;
        state = decay * state + added[i] + (first + i == 0 ? joining : 0);
      }
    }
    for (int64_t tile = real; tile < tiles_up_to(chunk.slots); ++tile) entering[place_of(tile)] = 0;
    if (mode < order) left[own] = state;
  }
};

template <class T>
struct ModalForwardKernel : ModalTiles {
  struct Shared {
    Decays decays;
    Tile<kTileTokens> values;  ///< Holds z at first, and y afterwards.
    TileScan scan;
  };

  GatedRows<const T> inputs;
  const double* entering;
  Rows<T> out;

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    using Mover = TileMover<T, kThreads>;
    const TilePlace place = TilePlace::of(block.index(), chunks);
    block.each([&](int thread) {
      Mover{&place, thread}.fill(shared.values, inputs.x2, inputs.v);
      TileScan::load_decays(shared.decays, modes, place.channel, thread);
    });
    block.each([&](int thread) { shared.scan.walk(shared.decays, shared.values, thread, false); });
    block.each([&](int thread) { shared.scan.total(shared.decays, thread); });
    block.each(
        [&](int thread) { shared.scan.spread(shared.decays, entering + block.index() * kModes, thread); });
    block.each([&](int thread) { convolve(shared, thread); });
    block.each([&](int thread) { Mover{&place, thread}.drain(out, inputs.x1, shared.values); });
  }

  CPLAB_HOST_DEVICE static void convolve(Shared& shared, int thread) {
    constexpr int kTokens = TileScan::kTokens;
    const TileScan::Tokens z = shared.values.template read<kTokens>(thread * kTokens);
    TileScan::Tokens y;
    CPLAB_UNROLL
    for (int t = 0; t < kTokens; ++t) y[t] = shared.decays.bias * z[t];
    for (int mode = 0; mode < kModes; ++mode) {
      const float decay = shared.decays.token[mode];
      const float residue = shared.decays.residue[mode];
      float state = shared.scan.of(mode, thread, false);
      CPLAB_UNROLL
      for (int t = 0; t < kTokens; ++t) {
        state = decay * state + z[t];
        y[t] += residue * state;
      }
    }
    shared.values.write(thread * kTokens, y);
  }
};

/// The number of gradient terms of each tile: one for each rate, then one for each residue, and one for the
/// bias.
inline constexpr int kModeGrads = 2 * kModes + 1;

template <class T>
struct ModalBackwardKernel : ModalTiles {
  struct Shared {
    Decays decays;
    Tile<kTileTokens> z;  ///< Later reused for y.
    Tile<kTileTokens> g;  ///< Later reused for the gradient of z.
    TileScan states;      ///< Later reused for each thread's terms of the residues' gradients.
    TileScan adjoints;    ///< Later reused for each thread's terms of the rates' gradients.
    std::array<float, kThreads> bias_terms;
    std::array<float, kModes> left_grad;  ///< Zeros, unless the tile has the chunk's last token.
  };

  GatedRows<const T> inputs;
  Rows<const T> grad_out;
  const double* entering_states;
  const double* entering_adjoints;
  const double* left_grads;  ///< [chunks, channels, order]: the gradient of each chunk's last state, or null.
  GatedRows<T> grads;
  double* mode_grads;  ///< [channels, tiles, kModeGrads]

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    using Mover = TileMover<T, kThreads>;
    const TilePlace place = TilePlace::of(block.index(), chunks);
    block.each([&](int thread) {
      Mover{&place, thread}.fill(shared.z, inputs.x2, inputs.v);
      Mover{&place, thread}.fill(shared.g, inputs.x1, grad_out);
      TileScan::load_decays(shared.decays, modes, place.channel, thread);
      if (thread < kModes) shared.left_grad[thread] = left_grad_of(place, block.index(), thread);
    });
    block.each([&](int thread) {
      shared.states.walk(shared.decays, shared.z, thread, false);
      shared.adjoints.walk(shared.decays, shared.g, thread, true);
      if (const int last = last_token(place, thread); last >= 0) {
        for (int mode = 0; mode < kModes; ++mode) {
          float passed = shared.left_grad[mode];
          for (int t = 0; t <= last; ++t) passed *= shared.decays.token[mode];
          shared.adjoints.of(mode, thread, true) += passed;
        }
      }
    });
    block.each([&](int thread) {
      shared.states.total(shared.decays, thread);
      shared.adjoints.total(shared.decays, thread);
    });
    block.each([&](int thread) {
      shared.states.spread(shared.decays, entering_states + block.index() * kModes, thread);
      shared.adjoints.spread(shared.decays, entering_adjoints + block.index() * kModes, thread);
    });
    block.each([&](int thread) { differentiate(shared, thread, last_token(place, thread)); });
    block.each([&](int thread) {
      const Mover mover{&place, thread};
      mover.drain(grads.x1, grad_out, shared.z);
      mover.drain(grads.x2, inputs.v, shared.g);
      mover.drain(grads.v, inputs.x2, shared.g);
      if (thread >= kModeGrads) return;
      const float* terms =
          thread == 2 * kModes
              ? shared.bias_terms.data()
              : (thread < kModes ? shared.adjoints : shared.states).carried[thread % kModes].data();
      double sum = 0;
      for (int i = 0; i < kThreads; ++i) sum += terms[i];
      mode_grads[block.index() * kModeGrads + thread] = sum;
    });
  }

  CPLAB_HOST_DEVICE float left_grad_of(const TilePlace& place, int64_t block, int mode) const {
    if (left_grads == nullptr || mode >= modes.order || place.first + kTileTokens < place.chunk.tokens)
      return 0;
    const int64_t chunk = chunks.find(block % chunks.tiles);
    return static_cast<float>(left_grads[(chunk * channels + place.channel) * modes.order + mode]);
  }

  /// Returns which of a thread's tokens is the chunk's last, or -1 if none is.
  CPLAB_HOST_DEVICE static int last_token(const TilePlace& place, int thread) {
    const int64_t last = place.chunk.tokens - 1 - place.first - int64_t{thread} * TileScan::kTokens;
    return last >= 0 && last < TileScan::kTokens ? static_cast<int>(last) : -1;
  }

  CPLAB_HOST_DEVICE static void differentiate(Shared& shared, int thread, int last) {
    constexpr int kTokens = TileScan::kTokens;
    const TileScan::Tokens z = shared.z.template read<kTokens>(thread * kTokens);
    const TileScan::Tokens g = shared.g.template read<kTokens>(thread * kTokens);
    TileScan::Tokens y;
    TileScan::Tokens z_grad;
    float bias_term = 0;
    CPLAB_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      y[t] = shared.decays.bias * z[t];
      z_grad[t] = shared.decays.bias * g[t];
      bias_term += g[t] * z[t];
    }
    for (int mode = 0; mode < kModes; ++mode) {
      const float decay = shared.decays.token[mode];
      const float residue = shared.decays.residue[mode];
      float state = shared.states.of(mode, thread, false);
      float adjoint = shared.adjoints.of(mode, thread, true);
      const float left_grad = shared.left_grad[mode];
      float residue_term = 0;
      float decay_term = 0;
      TileScan::Tokens before;
      CPLAB_UNROLL
      for (int t = 0; t < kTokens; ++t) {
        before[t] = state;
        state = decay * state + z[t];
        y[t] += residue * state;
        residue_term += g[t] * state;
      }
      CPLAB_UNROLL
      for (int t = kTokens - 1; t >= 0; --t) {
        // No gradient reaches the padding after the last token, so the adjoint is zero up to here.
        adjoint = (t == last ? left_grad : adjoint) + residue * g[t];
        z_grad[t] += adjoint;
        decay_term += adjoint * before[t];
        adjoint *= decay;
      }
      shared.states.of(mode, thread, false) = residue_term;
      shared.adjoints.of(mode, thread, true) = -decay * decay_term;
    }
    shared.z.write(thread * kTokens, y);
    shared.g.write(thread * kTokens, z_grad);
    shared.bias_terms[thread] = bias_term;
  }
};

}  // namespace cplab::gpu
