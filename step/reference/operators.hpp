#pragma once

#include "kernels/attention/flash.hpp"
#include "kernels/hyena/filters.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/mamba/mamba2.hpp"
#include "kernels/moe/moe.hpp"

/// Each function here computes one operator on one whole document, with plain LibTorch operations that
/// autograd differentiates. They take the kernels' argument types, but share no layout, merge, filter or
/// tuned code with the kernels. In float64 they are the reference. In the tested dtype they are the plain
/// run, whose error sets the tolerance.
namespace cplab::reference {

at::Tensor rope(const at::Tensor& x, double base);
at::Tensor attention(const Qkv& inputs, const Mask& mask);

/// Returns the filter as [groups, lags], with lag 0 first and without the bias. A long filter has `tokens`
/// lags.
at::Tensor hyena_filter(const HyenaWeights& weights, int64_t tokens);

/// Returns y[c, t] = the sum over lags l <= t of filter[c, l] x z[c, t - l]. z is [channels, tokens].
at::Tensor convolve(const at::Tensor& z, const at::Tensor& filter);

at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights);

/// Follows the definition token by token if the document is short. A state for every token of a long one
/// would not fit in memory, so that is computed in segments, with a state only between them.
at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights);

/// Follows the definition token by token at any length. Its arguments are float32 or float64.
at::Tensor mamba_by_tokens(const Mamba2Inputs& inputs, const Mamba2Weights& weights);

struct Routed {
  MoeResult result;
  at::Tensor probabilities;  ///< [tokens, experts]
};

/// Sends each token to the experts in `choices`, whether or not the router ranks them highest in this run.
Routed experts(const at::Tensor& x, const MoeWeights& weights, const at::Tensor& choices);

}  // namespace cplab::reference
