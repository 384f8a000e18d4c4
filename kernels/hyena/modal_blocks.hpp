#pragma once

#include <array>
#include <cstdint>

#include "kernels/simd/simd.hpp"

namespace cplab {

/// One channel's modal filter, as a recurrence over blocks of 16 tokens.
///
/// A sum of exponentials is a linear recurrence with one number of state for each mode. Token by token
/// it would not vectorise, and a float32 decay close to 1 would be multiplied up a million times. So with
/// z the inputs of a block and s the state before it, both as rows:
///
///   y = z * within + s * read          s' = decay * s + z * write   (decay elementwise, in float64)
template <class Scalar>
struct ModalBlocks {
  static constexpr int64_t kSide = simd::kSide;
  using Matrix = std::array<Scalar, kSide * kSide>;

  alignas(64) Matrix within{};  ///< [token in, token out]
  alignas(64) Matrix read{};    ///< [mode, token out]
  alignas(64) Matrix write{};   ///< [token in, mode]
  std::array<double, kSide> decay{};
};

/// One channel's state, or its gradient, with a value for each mode.
using ModalState = std::array<double, simd::kSide>;

/// One channel's parameters, or their gradients: `order` rates and residues, and a bias.
struct ChannelModes {
  double* rate;
  double* residue;
  double* bias;
  int64_t order;
};

ModalBlocks<float> blocks_of(const ChannelModes& modes);

/// Transposes each matrix, which gives the recurrence of the backward pass.
ModalBlocks<float> transposed(const ModalBlocks<float>& blocks);

/// Applies the chain rule through `blocks_of`, from the gradients of the matrices to those of the modes.
void pull_back(const ChannelModes& modes, const ModalBlocks<double>& block_grads,
               const ChannelModes& mode_grads);

}  // namespace cplab
