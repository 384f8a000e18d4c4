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

  /// The shape depends on the operator:
  /// - Short: [groups, taps]. The last tap multiplies the current token.
  /// - Medium: [groups, taps], before their fixed decay is applied. The first tap multiplies the current
  ///   token.
  /// - Long: [groups, 3, order], holding p, gamma and R. The filter at lag t is the sum over modes of
  ///   R * exp(-exp(p + gamma) * t).
  at::Tensor filter;

  /// An extra weight on the current token. It is [channels], [groups] or undefined.
  at::Tensor bias;

  /// For the medium operator, how fast each group's taps decay over the filter's length. It is [groups], and
  /// may be on any device.
  at::Tensor decay_rates;
};

/// Evo2's decay rates, from 10^log_min to 10^log_max. The defaults are its "weak" preset.
at::Tensor medium_decay_rates(int64_t groups, double log_min = -2, double log_max = 2);

/// Returns a short or medium operator's filter as float32 taps [channels, taps], with the bias folded in. The
/// last tap multiplies the current token. This is differentiable.
at::Tensor fir_taps(const HyenaWeights& weights, int64_t channels);

/// A filter that is a sum of decaying exponentials, in float64. At lag t it is the sum over modes of
/// residue * exp(-rate * t), plus the bias if t = 0. `rate` and `residue` are [channels, order], and `bias`
/// is [channels].
struct Modes {
  at::Tensor rate;
  at::Tensor residue;
  at::Tensor bias;

  Modes channels(Range range) const;
};

/// Returns a long operator's filter as modes. This is differentiable.
Modes modes_of(const HyenaWeights& weights, int64_t channels);

}  // namespace cplab
