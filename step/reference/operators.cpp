#include "step/reference/operators.hpp"

#include <torch/csrc/autograd/autograd.h>

#include <bit>
#include <cmath>
#include <limits>

#include "kernels/autograd.hpp"

namespace cplab::reference {
namespace {

/// Up to this many tokens, float64 attention is a plain softmax, which is independent of the flash kernel.
/// For longer documents the whole matrix of scores would take too much memory.
constexpr int64_t kPlainSoftmaxTokens = 1024;

/// The most scores in one slice of a plain softmax, which is 1 GiB of float64.
constexpr int64_t kMostScores = int64_t{1} << 27;

constexpr int64_t kNarrowSlice = 128;
constexpr int64_t kDirectLags = 8;

at::Tensor repeat_to(const at::Tensor& grouped, int64_t dim, int64_t count) {
  return grouped.repeat_interleave(count / grouped.size(dim), dim);
}

/// Returns [queries, keys], with 0 where the query sees the key and -inf elsewhere.
at::Tensor additive_mask(const Mask& mask, Range queries, Range keys, const at::TensorOptions& options) {
  const at::Tensor age = at::arange(queries.begin, queries.end(), options.dtype(at::kLong)).unsqueeze(1) -
                         at::arange(keys.begin, keys.end(), options.dtype(at::kLong));
  at::Tensor hidden = at::zeros_like(age, at::kBool);
  if (mask.kind != MaskKind::full) hidden = age < 0;
  if (mask.kind == MaskKind::window) hidden = hidden.logical_or(age >= mask.window);
  return at::zeros(age.sizes(), options).masked_fill(hidden, -std::numeric_limits<double>::infinity());
}

/// Returns softmax(q k^T / sqrt(dim) + mask) v. Each of q, k and v is [1, heads, tokens, dim].
at::Tensor plain_softmax(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                         const at::Tensor& mask) {
  return at::matmul((at::matmul(q, k.mT()) / std::sqrt(static_cast<double>(q.size(3))) + mask).softmax(3), v);
}

/// Calls the fused attention kernel that LibTorch has for the device.
at::Tensor fused(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, bool causal,
                 const std::optional<at::Tensor>& mask = std::nullopt) {
  if (!q.is_cpu()) return at::scaled_dot_product_attention(q, k, v, mask, 0, causal);
  return std::get<0>(at::_scaled_dot_product_flash_attention_for_cpu(q, k, v, 0, causal, mask));
}

/// Runs `body` without keeping its intermediate tensors, and runs it again for the backward pass.
at::Tensor recomputed(const Tensors& inputs, const std::function<at::Tensor(const Tensors&)>& body) {
  Tensors detached;
  for (const at::Tensor& input : inputs) detached.push_back(input.detach());
  return attach_pullback(body(detached), inputs, [=](const at::Tensor& grad) {
    const at::AutoGradMode tracked(true);
    for (const at::Tensor& leaf : detached) leaf.requires_grad_();
    return torch::autograd::grad({body(detached)}, detached, {grad});
  });
}

at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Mask& mask) {
  const int64_t tokens = q.size(2);
  const bool exact = q.scalar_type() == at::kDouble;
  if (exact && tokens <= kPlainSoftmaxTokens)
    return plain_softmax(q, k, v, additive_mask(mask, {0, tokens}, {0, tokens}, q.options()));
  const bool unfused = exact && !q.is_cpu();  // No fused kernel on a GPU takes float64.
  if (mask.kind != MaskKind::window && !unfused) return fused(q, k, v, mask.kind == MaskKind::causal);

  // Attend to a slice of the queries at a time. A narrow window would mask most of a large slice, so it gets
  // small slices, unless there is a backward pass: there each slice costs a pass over all the tokens.
  const bool is_narrow = mask.kind == MaskKind::window && mask.window <= kNarrowSlice && !q.requires_grad();
  const int64_t largest = is_narrow ? kNarrowSlice : kPlainSoftmaxTokens;
  const int64_t most =
      unfused ? std::clamp<int64_t>(kMostScores / (q.size(1) * tokens), 1, largest) : largest;
  Tensors slices;
  for (int64_t first = 0; first < tokens; first += most) {
    const Range queries{first, std::min(most, tokens - first)};
    const int64_t first_key =
        mask.kind == MaskKind::window ? std::max<int64_t>(first - mask.window + 1, 0) : 0;
    const Range keys{first_key, (mask.kind == MaskKind::full ? tokens : queries.end()) - first_key};
    const auto slice = [=](const Tensors& qkv) {
      const at::Tensor hidden = additive_mask(mask, queries, keys, qkv[0].options());
      return unfused ? plain_softmax(qkv[0], qkv[1], qkv[2], hidden)
                     : fused(qkv[0], qkv[1], qkv[2], false, hidden);
    };
    const Tensors qkv{narrow(q, 2, queries), narrow(k, 2, keys), narrow(v, 2, keys)};
    slices.push_back(unfused ? recomputed(qkv, slice) : slice(qkv));
  }
  return at::cat(slices, 2);
}

/// Returns state[t] = decay[t] x state[t - 1] + added[t] for every t. Two steps combine into one step of the
/// same form, so it solves for the odd tokens by recursion and then fills in the even ones.
at::Tensor recurrence(const at::Tensor& decay, const at::Tensor& added) {
  const int64_t tokens = added.size(0);
  if (tokens == 1) return added;
  const auto paired = [&](const at::Tensor& x) {
    return (tokens % 2 == 0 ? x : at::cat({x, x.narrow(0, 0, 1)})).unflatten(0, {-1, 2}).unbind(1);
  };
  const Tensors a = paired(decay);
  const Tensors b = paired(added);
  const at::Tensor odd = recurrence(a[1] * a[0], a[1] * b[0] + b[1]);
  const at::Tensor previous = at::cat({at::zeros_like(odd.narrow(0, 0, 1)), odd.slice(0, 0, -1)});
  return at::stack({a[0] * previous + b[0], odd}, 1).flatten(0, 1).narrow(0, 0, tokens);
}

/// Applies Mamba's short causal convolution, its bias and SiLU to x, [tokens, heads or groups, features].
at::Tensor mamba_convolution(const at::Tensor& x, const at::Tensor& weights) {
  const at::Tensor rows = widened(weights).flatten(0, 1);
  const at::Tensor convolved =
      convolve(widened(x).flatten(1).t(), rows.slice(1, 0, -1).flip(1)) + rows.slice(1, -1);
  return at::silu(convolved).t().reshape(x.sizes());
}

}  // namespace

at::Tensor rope(const at::Tensor& x, double base) {
  const int64_t half = x.size(2) / 2;
  const at::TensorOptions exact = x.options().dtype(at::kDouble);
  const at::Tensor frequencies =
      (at::arange(half, exact) * (-std::log(base) / static_cast<double>(half))).exp();
  const at::Tensor angles = at::arange(x.size(0), exact).view({-1, 1, 1}) * frequencies.repeat({2});
  const at::Tensor wide = widened(x);
  const at::Tensor turned = at::cat({-wide.slice(2, half), wide.slice(2, 0, half)}, 2);
  return (wide * angles.cos().to(wide.scalar_type()) + turned * angles.sin().to(wide.scalar_type()))
      .to(x.scalar_type());
}

at::Tensor attention(const Qkv& inputs, const Mask& mask) {
  const auto by_head = [&](const at::Tensor& x) {
    return repeat_to(x, 1, inputs.q.size(1)).transpose(0, 1).unsqueeze(0);
  };
  return attend(by_head(inputs.q), by_head(inputs.k), by_head(inputs.v), mask).squeeze(0).transpose(0, 1);
}

at::Tensor hyena_filter(const HyenaWeights& weights, int64_t tokens) {
  const at::Tensor filter = widened(weights.filter);
  if (weights.kind == HyenaKind::short_fir) return filter.flip(1);
  if (weights.kind == HyenaKind::medium_fir) {
    const at::Tensor progress = at::arange(filter.size(1), filter.options()) / (filter.size(1) - 1);
    return filter * (-weights.decay_rates.to(filter.options()).unsqueeze(1) * progress).exp();
  }
  const at::Tensor lags = at::arange(tokens, filter.options());
  at::Tensor sum = at::zeros({filter.size(0), tokens}, filter.options());
  for (const at::Tensor& mode : filter.unbind(2)) {
    const Tensors parts = mode.split(1, 1);  // p, gamma and R.
    sum = at::addcmul(sum, parts[2], (-(parts[0] + parts[1]).exp() * lags).clamp_min(-80).exp());
  }
  return sum;
}

at::Tensor convolve(const at::Tensor& z, const at::Tensor& filter) {
  const int64_t tokens = z.size(1);
  const int64_t lags = std::min(filter.size(1), tokens);
  if (lags <= kDirectLags) {
    at::Tensor sum = at::zeros_like(z);
    for (int64_t lag = 0; lag < lags; ++lag)
      sum = at::addcmul(sum, filter.narrow(1, lag, 1), at::constant_pad_nd(z, {lag, -lag}));
    return sum;
  }
  // The FFT is long enough that the convolution does not wrap round.
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(tokens + lags - 1)));
  return at::fft_irfft(at::fft_rfft(z, size) * at::fft_rfft(filter.narrow(1, 0, lags), size), size)
      .narrow(1, 0, tokens);
}

at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) {
  const at::Tensor z = widened(inputs.x2.defined() ? inputs.x2 * inputs.v : inputs.v);
  at::Tensor y = convolve(z, repeat_to(hyena_filter(weights, z.size(1)), 0, z.size(0)));
  if (weights.bias.defined()) y = y + repeat_to(widened(weights.bias), 0, z.size(0)).unsqueeze(1) * z;
  y = y.to(inputs.v.scalar_type());
  return inputs.x1.defined() ? inputs.x1 * y : y;
}

at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) {
  const at::Tensor x = mamba_convolution(inputs.x, weights.x_conv);
  const Tensors bc =
      repeat_to(mamba_convolution(inputs.bc, weights.bc_conv), 1, x.size(1)).unsqueeze(2).chunk(2, 3);
  const Tensors head = widened(weights.heads).split(1, 1);  // dt's bias, log(-A) and D.
  const at::Tensor dt = at::softplus(widened(inputs.dt).unsqueeze(2) + head[0]);
  const at::Tensor states =
      recurrence((-head[1].exp() * dt).exp().unsqueeze(3), (dt * x).unsqueeze(3) * bc[0]);
  return ((states * bc[1]).sum(3) + head[2] * x).to(inputs.x.scalar_type());
}

Routed experts(const at::Tensor& x, const MoeWeights& weights, const at::Tensor& choices) {
  const int64_t count = weights.router.size(0);
  const at::Tensor probabilities = at::matmul(widened(x), widened(weights.router).t()).softmax(1);
  const at::Tensor chosen = at::zeros_like(probabilities).scatter(1, choices, 1);
  at::Tensor out = at::zeros(x.sizes(), probabilities.options());
  for (int64_t expert = 0; expert < count; ++expert) {
    const at::Tensor rows = chosen.select(1, expert).nonzero().squeeze(1);
    const at::Tensor gate = probabilities.narrow(1, expert, 1).index_select(0, rows);
    out = out.index_add(0, rows,
                        gate * swiglu(x.index_select(0, rows), weights.up[expert], weights.down[expert]));
  }
  const at::Tensor per_token = (chosen.mean(0) / weights.top_k * probabilities.mean(0)).sum() * count;
  return {{out.to(x.scalar_type()), choices, per_token * x.size(0)}, probabilities};
}

}  // namespace cplab::reference
