#pragma once

#include <cmath>

#include "kernels/gpu/tile.hpp"

/// The long filter as a scan. For each mode, with decay d, residue R, input z and g = x1 * grad_out:
///
///   state    s[t] = d s[t - 1] + z[t]         y[t] = bias z[t] + the sum of R s[t]
///   adjoint  b[t] = d b[t + 1] + R g[t]       z's gradient = bias g[t] + the sum of b[t]
///
/// What crosses a boundary is s on its way forwards, and d b on its way back. A thread walks 16 tokens in
/// float32. Between threads and between tiles, both are carried in float64 with decays that are computed
/// directly, so no rounded decay is multiplied up more than 16 times.
namespace cplab::gpu {

inline constexpr int kModes = 16;

/// The tensors of `Modes`, as contiguous arrays.
struct ModeArrays {
  const double* rate;
  const double* residue;
  const double* bias;
  int order;
};

/// One channel's modes in shared memory. Those past its order are zero.
struct Decays {
  std::array<float, kModes> token;
  std::array<float, kModes> residue;
  std::array<double, kModes> thread;
  std::array<double, kModes> team;
  float bias;
};

/// A block's scan of one tile, in one direction.
struct TileScan {
  static constexpr int kThreads = 128;
  static constexpr int kTokens = kTileTokens / kThreads;  ///< The tokens of each thread.
  static constexpr int kTeams = kThreads / kModes;        ///< A team is a run of neighbouring threads.
  static constexpr int kTeamSize = kThreads / kTeams;
  using Tokens = std::array<float, kTokens>;

  /// Indexed by mode and then by thread, in the order of the scan. The odd row length spreads the modes over
  /// the banks of shared memory.
  std::array<std::array<float, kThreads + 1>, kModes> carried;
  std::array<std::array<double, kModes>, kTeams> team_totals;

  CPLAB_HOST_DEVICE static void load_decays(Decays& decays, const ModeArrays& modes, int64_t channel,
                                            int thread) {
    const int mode = thread % kModes;
    const int kind = thread / kModes;
    if (kind > 3) return;
    const int64_t index = channel * modes.order + mode;
    if (kind == 3) {
      decays.residue[mode] = mode < modes.order ? static_cast<float>(modes.residue[index]) : 0;
      if (mode == 0) decays.bias = static_cast<float>(modes.bias[channel]);
      return;
    }
    const int tokens = kind == 0 ? 1 : kind == 1 ? kTokens : kTokens * kTeamSize;
    const double decay = mode < modes.order ? exp(-modes.rate[index] * tokens) : 0;
    if (kind == 0) decays.token[mode] = static_cast<float>(decay);
    if (kind == 1) decays.thread[mode] = decay;
    if (kind == 2) decays.team[mode] = decay;
  }

  CPLAB_HOST_DEVICE float& of(int mode, int thread, bool backwards) {
    return carried[mode][backwards ? kThreads - 1 - thread : thread];
  }

  /// Step 1 computes the state that each thread's tokens leave when started from zero.
  CPLAB_HOST_DEVICE void walk(const Decays& decays, Tile<kTileTokens>& tile, int thread, bool backwards) {
    const Tokens in = tile.read<kTokens>(thread * kTokens);
    for (int mode = 0; mode < kModes; ++mode) {
      const float decay = decays.token[mode];
      float sum = 0;
      CPLAB_UNROLL
      for (int t = 0; t < kTokens; ++t) sum = decay * sum + (backwards ? in[kTokens - 1 - t] : in[t]);
      of(mode, thread, backwards) = backwards ? sum * decay * decays.residue[mode] : sum;
    }
  }

  /// Step 2 computes the state that each team leaves when started from zero. It uses one thread for each mode
  /// of each team.
  CPLAB_HOST_DEVICE void total(const Decays& decays, int thread) {
    const int mode = thread % kModes;
    const int team = thread / kModes;
    double sum = 0;
    for (int i = 0; i < kTeamSize; ++i) sum = decays.thread[mode] * sum + carried[mode][team * kTeamSize + i];
    team_totals[team][mode] = sum;
  }

  /// After step 2, this returns the state that the first `teams` teams leave when started from `entering`.
  CPLAB_HOST_DEVICE double after(const Decays& decays, int mode, int teams, double entering) const {
    for (int team = 0; team < teams; ++team)
      entering = decays.team[mode] * entering + team_totals[team][mode];
    return entering;
  }

  /// Step 3 takes the state that enters the tile, [kModes], and computes the state that enters each thread.
  CPLAB_HOST_DEVICE void spread(const Decays& decays, const double* entering, int thread) {
    const int mode = thread % kModes;
    const int team = thread / kModes;
    double state = after(decays, mode, team, entering[mode]);
    for (int i = 0; i < kTeamSize; ++i) {
      float& slot = carried[mode][team * kTeamSize + i];
      const double next = decays.thread[mode] * state + slot;
      slot = static_cast<float>(state);
      state = next;
    }
  }
};

}  // namespace cplab::gpu
