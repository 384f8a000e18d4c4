#pragma once

#include <ATen/core/Tensor.h>

#include "support/arithmetic.hpp"

namespace cplab {

/// Evo2's three operators, S, D and H in its layer patterns.
enum class HyenaKind { short_fir, medium_fir, long_modal };

inline constexpr int64_t kShortTaps = 7;
inline constexpr int64_t kMediumTaps = 128;
inline constexpr int64_t kModalOrder = 16;

/// An operator's parameters as Evo2 stores them. Neighbouring channels share a group's filter.
struct HyenaWeights {
  HyenaKind kind;

  /// short: [groups, taps], the last of which meets the current token.
  /// medium: [groups, taps], the first of which does, before their fixed decay.
  /// long: [groups, 3, order] of p, gamma and R; lag t weighs the sum of R exp(-exp(p + gamma) t).
  at::Tensor filter;

  /// Weighs the current token once more: [channels], [groups] or undefined.
  at::Tensor bias;

  /// medium: [groups], how fast each group's taps decay over the filter's length. On any device.
  at::Tensor decay_rates;
};

/// Evo2's decay rates, from 10^log_min to 10^log_max. The defaults are its "weak" preset.
at::Tensor medium_decay_rates(int64_t groups, double log_min = -2, double log_max = 2);

/// A short or medium operator as float32 taps [channels, taps] with the bias folded in. The last tap
/// meets the current token. Differentiable.
at::Tensor fir_taps(const HyenaWeights& weights, int64_t channels);

/// A sum of decaying exponentials, in float64: lag t weighs the sum of residue * exp(-rate * t), and lag 0
/// the bias too. rate, residue: [channels, order]; bias: [channels].
struct Modes {
  at::Tensor rate;
  at::Tensor residue;
  at::Tensor bias;

  Modes channels(Range range) const;
};

/// A long operator's modes. Differentiable.
Modes modes_of(const HyenaWeights& weights, int64_t channels);

}  // namespace cplab
