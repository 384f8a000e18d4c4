#include "kernels/hyena/modal_blocks.hpp"

#include <algorithm>
#include <cmath>

namespace cplab {
namespace {

constexpr int64_t kSide = simd::kSide;

/// exp(-rate * lag) for lags 0 to kSide.
std::array<double, kSide + 1> powers_of(double rate) {
  // Smaller values would become float32 denormals, which are slow and change nothing.
  constexpr double kNegligible = 1e-24;
  const double step = std::exp(-rate);
  std::array<double, kSide + 1> powers{1};
  double power = 1;
  for (int64_t lag = 1; lag <= kSide; ++lag) {
    power *= step;
    powers[lag] = power < kNegligible ? 0 : power;
  }
  return powers;
}

}  // namespace

ModalBlocks<float> blocks_of(const ChannelModes& modes) {
  ModalBlocks<float> blocks;
  std::array<double, kSide> filter{*modes.bias};
  for (int64_t mode = 0; mode < modes.order; ++mode) {
    const auto powers = powers_of(modes.rate[mode]);
    for (int64_t i = 0; i < kSide; ++i) {
      filter[i] += modes.residue[mode] * powers[i];
      blocks.read[mode * kSide + i] = static_cast<float>(modes.residue[mode] * powers[i + 1]);
      blocks.write[i * kSide + mode] = static_cast<float>(powers[kSide - 1 - i]);
    }
    blocks.decay[mode] = powers[kSide];
  }
  // Row `in` of `within` is the filter after that many zeros.
  std::array<float, 2 * kSide> delayed{};
  std::ranges::copy(filter, delayed.begin() + kSide);
  for (int64_t in = 0; in < kSide; ++in)
    std::copy_n(delayed.begin() + kSide - in, kSide, blocks.within.begin() + in * kSide);
  return blocks;
}

ModalBlocks<float> transposed(const ModalBlocks<float>& blocks) {
  ModalBlocks<float> result{.decay = blocks.decay};
  for (int64_t i = 0; i < kSide; ++i) {
    for (int64_t j = 0; j < kSide; ++j) {
      result.within[j * kSide + i] = blocks.within[i * kSide + j];
      result.read[j * kSide + i] = blocks.read[i * kSide + j];
      result.write[j * kSide + i] = blocks.write[i * kSide + j];
    }
  }
  return result;
}

void pull_back(const ChannelModes& modes, const ModalBlocks<double>& block_grads,
               const ChannelModes& mode_grads) {
  std::array<double, kSide + 1> filter_grad{};
  for (int64_t in = 0; in < kSide; ++in) {
    for (int64_t out = in; out < kSide; ++out) filter_grad[out - in] += block_grads.within[in * kSide + out];
  }
  *mode_grads.bias = filter_grad[0];

  for (int64_t mode = 0; mode < modes.order; ++mode) {
    const auto powers = powers_of(modes.rate[mode]);
    double residue_grad = 0;
    double rate_grad = 0;
    for (int64_t lag = 0; lag <= kSide; ++lag) {
      // The gradients of the entries that hold residue * powers[lag], and of those that hold powers[lag].
      const double weighted = filter_grad[lag] + (lag > 0 ? block_grads.read[mode * kSide + lag - 1] : 0);
      const double bare =
          lag < kSide ? block_grads.write[(kSide - 1 - lag) * kSide + mode] : block_grads.decay[mode];
      residue_grad += weighted * powers[lag];
      rate_grad -= (weighted * modes.residue[mode] + bare) * powers[lag] * static_cast<double>(lag);
    }
    mode_grads.residue[mode] = residue_grad;
    mode_grads.rate[mode] = rate_grad;
  }
}

}  // namespace cplab
