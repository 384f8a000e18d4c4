#include "step/reference/operators.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "step/reference/recomputed.hpp"

namespace cplab::reference {
namespace {

/// Up to this many tokens, float64 attention is a plain softmax, which is independent of the flash kernel.
/// For longer documents the whole matrix of scores would take too much memory.
constexpr int64_t kPlainSoftmaxTokens = 1024;

/// The most scores in one slice of a plain softmax, or entries in its mask. That is 64 MiB of float64 on the
/// CPU. A GPU takes larger slices, to be kept busy.
constexpr int64_t kMostScores = int64_t{1} << 23;
constexpr int64_t kMostScoresOnGpu = int64_t{1} << 27;

/// A long filter with more values than this is built again for the backward pass, a mode at a time.
constexpr int64_t kKeptFilterValues = int64_t{1} << 16;

constexpr int64_t kNarrowSlice = 128;
constexpr int64_t kDirectLags = 8;

at::Tensor repeat_to(const at::Tensor& grouped, int64_t dim, int64_t count) {
  return grouped.size(dim) == count ? grouped : grouped.repeat_interleave(count / grouped.size(dim), dim);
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

at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Mask& mask) {
  const int64_t tokens = q.size(2);
  const bool exact = q.scalar_type() == at::kDouble;
  if (exact && tokens <= kPlainSoftmaxTokens)
    return plain_softmax(q, k, v, additive_mask(mask, {0, tokens}, {0, tokens}, q.options()));
  const bool unfused = exact && !q.is_cpu();  // No fused kernel on a GPU takes float64.
  if (mask.kind != MaskKind::window && !unfused) return fused(q, k, v, mask.kind == MaskKind::causal);

  // Attend to a slice of the queries at a time. A narrow window would mask most of a large slice, so it gets
  // small slices.
  const bool is_narrow = mask.kind == MaskKind::window && mask.window <= kNarrowSlice;
  const int64_t reach = mask.kind == MaskKind::window ? std::min(mask.window, tokens) : tokens;
  const int64_t most =
      std::clamp<int64_t>((q.is_cpu() ? kMostScores : kMostScoresOnGpu) / ((unfused ? q.size(1) : 1) * reach),
                          1, is_narrow ? kNarrowSlice : kPlainSoftmaxTokens);
  // The gradient of a view is as large as the tensor that it views. The keys are therefore cut into pieces as
  // long as a query's reach, so that a slice's backward pass takes no longer than its own work.
  const int64_t piece = round_up(reach, most);
  const Tensors q_slices = q.split(most, 2);
  const Tensors k_pieces = k.split(piece, 2);
  const Tensors v_pieces = v.split(piece, 2);
  Tensors slices;
  for (int64_t first = 0; first < tokens; first += most) {
    const Range queries{first, std::min(most, tokens - first)};
    const int64_t first_key = std::max<int64_t>(first - reach + 1, 0);
    const Range keys{first_key, (mask.kind == MaskKind::full ? tokens : queries.end()) - first_key};
    Tensors inputs{q_slices[first / most]};
    for (int64_t index = first_key / piece; index * piece < keys.end(); ++index)
      inputs.insert(inputs.end(), {k_pieces[index], v_pieces[index]});
    slices.push_back(recomputed(inputs, [=](const Tensors& all) {
      const auto seen = [&](size_t which) {  // The keys lie in one piece or in two.
        const at::Tensor joined = all.size() == 3 ? all[which] : at::cat({all[which], all[which + 2]}, 2);
        return joined.narrow(2, first_key % piece, keys.count);
      };
      const at::Tensor hidden = additive_mask(mask, queries, keys, all[0].options());
      return unfused ? plain_softmax(all[0], seen(1), seen(2), hidden)
                     : fused(all[0], seen(1), seen(2), false, hidden);
    }));
  }
  return at::cat(slices, 2);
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
  const auto term = [lags](const Tensors& mode) {
    const Tensors parts = mode.front().split(1, 1);  // p, gamma and R.
    return parts[2] * (-(parts[0] + parts[1]).exp() * lags).clamp_min(-80).exp();
  };
  for (const at::Tensor& mode : filter.unbind(2))
    sum = sum + (sum.numel() > kKeptFilterValues ? recomputed({mode}, term) : term({mode}));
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
