#pragma once

#include "kernels/attention/flash.hpp"
#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "kernels/moe/moe.hpp"

/// Each operator on one whole document, in plain LibTorch operations that autograd differentiates. They take
/// the kernels' argument types, and share no layout, merge, filter or tuned code with them. In float64 they
/// are the reference; in the tested dtype they are the plain run, whose error sets the tolerance.
namespace cplab::reference {

at::Tensor rope(const at::Tensor& x, double base);
at::Tensor attention(const Qkv& inputs, const Mask& mask);

/// [groups, lags] with lag 0 first, and without the bias. A long filter has `tokens` lags.
at::Tensor hyena_filter(const HyenaWeights& weights, int64_t tokens);

/// The causal convolution of z ([channels, tokens]) with filter ([channels, lags]), lag 0 first.
at::Tensor convolve(const at::Tensor& z, const at::Tensor& filter);

at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights);
at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights);

struct Routed {
  MoeResult result;
  at::Tensor probabilities;  ///< [tokens, experts]
};

/// Sends each token to the experts in `choices`, whether or not they are its top ones here.
Routed experts(const at::Tensor& x, const MoeWeights& weights, const at::Tensor& choices);

}  // namespace cplab::reference
