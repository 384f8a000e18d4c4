// Mamba-2's short convolution with its bias and SiLU. Compiled once for each instruction set.
#include "kernels/simd/mamba_loops.hpp"
#include "kernels/simd/vector.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace cplab::simd::CPLAB_ISA {
namespace {

constexpr int64_t kMambaTaps = kLags + 1;

/// The rows that one token's convolution reads, and the weights of each.
struct Window {
  const float* rows[kMambaTaps];
  const float* weights[kMambaTaps + 1];

  Window(const TokenTile& tile, int64_t token) {
    for (int64_t tap = 0; tap < kMambaTaps; ++tap) {
      const int64_t at = token + tap - kLags;
      rows[tap] = at < 0 ? tile.before[at + kLags] : tile.in + at * tile.channels;
    }
    for (int64_t tap = 0; tap <= kMambaTaps; ++tap) weights[tap] = tile.weights + tap * tile.channels;
  }

  /// Calls `use(place, u, 1 + exp(-u))` for each vector u of the token's convolution. SiLU is the ratio of
  /// those two.
  template <class Use>
  [[gnu::always_inline]] void for_each_sum(int64_t channels, const Use& use) const {
    for_several_vectors(channels, [&]<class Place, int64_t Count>(const Place(&places)[Count]) {
      Vector sums[Count];
      Vector powers[Count];
      for (int64_t i = 0; i < Count; i += kLine / kLanes) read_ahead(rows[kLags], places[i].first);
      for (int64_t i = 0; i < Count; ++i) sums[i] = places[i].of(weights[kMambaTaps]);
      for (int64_t tap = 0; tap < kMambaTaps; ++tap) {
        for (int64_t i = 0; i < Count; ++i) sums[i] += places[i].of(weights[tap]) * places[i].of(rows[tap]);
      }
      for (int64_t i = 0; i < Count; ++i) powers[i] = -sums[i];
      exponentiate(powers);
      for (int64_t i = 0; i < Count; ++i) use(places[i], sums[i], 1 + powers[i]);
    });
  }
};

/// Writes the gradient of one token's convolution, before SiLU, to `sum_grad`. With s the sigmoid of the sum
/// u, the derivative of SiLU is s (1 + u (1 - s)).
void pull_back_silu(Window window, const float* out_grad, float* sum_grad, int64_t channels) {
  window.for_each_sum(channels, [=](const auto& place, Vector sum, Vector denominator) {
    read_ahead(out_grad, place.first);
    const Vector sigmoid = 1 / denominator;
    place.put(sum_grad, place.of(out_grad) * sigmoid * (1 + sum * (1 - sigmoid)));
  });
}

void add_weight_terms(const Window& window, const float* sum_grad, float* weight_grads, int64_t channels) {
  for_each_vector(channels, [=](const auto& place) {
    const Vector grad = place.of(sum_grad);
    for (int64_t tap = 0; tap <= kMambaTaps; ++tap) {
      float* const row = weight_grads + tap * channels;
      place.put(row, place.of(row) + (tap < kMambaTaps ? grad * place.of(window.rows[tap]) : grad));
    }
  });
}

}  // namespace

void convolve_tokens(const TokenTile& tile, float* out, Destination to) {
  for (int64_t token = 0; token < tile.tokens; ++token) {
    Window(tile, token)
        .for_each_sum(tile.channels, [row = out + token * tile.channels, to](const auto& place, Vector sum,
                                                                             Vector denominator) {
          place.put(row, sum / denominator, to);
        });
  }
}

/// A token's gradient comes from its own sum and those of the next kLags tokens. So the scratch keeps the
/// gradients of the last few sums, and each token's gradient is written kLags tokens late.
void convolve_tokens_backward(const TokenTile& tile, const TokenTileGrads& grads, Destination to) {
  const int64_t channels = tile.channels;
  const auto sum_grad = [&](int64_t token) {
    return grads.scratch + (token + kMambaTaps) % kMambaTaps * channels;
  };
  __builtin_memset(grads.scratch, 0, kMambaTaps * channels * sizeof(float));
  for (int64_t token = 0; token < tile.tokens + kLags; ++token) {
    Window window(tile, token);
    if (token < tile.tokens + grads.later) {
      pull_back_silu(window, grads.out + token * channels, sum_grad(token), channels);
    } else {
      __builtin_memset(sum_grad(token), 0, channels * sizeof(float));
    }
    if (token < tile.tokens) add_weight_terms(window, sum_grad(token), grads.weights, channels);

    float* const row = token < kLags ? grads.before[token] : grads.in + (token - kLags) * channels;
    if (row == nullptr) continue;
    for (int64_t tap = 0; tap < kMambaTaps; ++tap) window.rows[tap] = sum_grad(token - tap);
    for_each_vector(channels, [=, row_to = token < kLags ? Destination::cache : to](const auto& place) {
      Vector sum = {};
      for (int64_t tap = 0; tap < kMambaTaps; ++tap)
        sum += place.of(window.weights[tap]) * place.of(window.rows[tap]);
      place.put(row, sum, row_to);
    });
  }
}

}  // namespace cplab::simd::CPLAB_ISA
// NOLINTEND(modernize-avoid-c-arrays)
