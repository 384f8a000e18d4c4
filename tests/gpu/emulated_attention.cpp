// Models of LibTorch's CUDA attention entries for the emulated GPU: their layouts, masks and LSE as its
// source has them, with a check wherever the real one would read the wrong memory in silence.
#include <ATen/ATen.h>
#include <torch/library.h>

#include "kernels/tensors.hpp"
#include "tests/gpu/emulated_gpu.hpp"

namespace cplab {
namespace {

using at::Tensor;
using Maybe = std::optional<Tensor>;
using MaybeInt = std::optional<int64_t>;
using Three = std::tuple<Tensor, Tensor, Tensor>;

/// Sequences of queries and keys [tokens, heads, dim], in float32 on the CPU.
struct Sequences {
  at::TensorOptions like;
  Tensor q;
  Tensor k;
  Tensor v;
  std::vector<std::pair<Range, Range>> ranges;
  double scale;

  /// To add to a sequence's scores, from i - j [queries, keys] and how many more keys it has than queries.
  std::function<Tensor(const Tensor& age, int64_t surplus)> mask;

  Sequences(const Tensor& queries, const Tensor& keys, const Tensor& values, const Maybe& query_starts,
            const Maybe& key_starts, std::optional<double> given_scale)
      : like(queries.options()),
        q(take(queries)),
        k(take(keys)),
        v(take(values)),
        scale(given_scale.value()) {
    if (!query_starts || !query_starts->defined()) {
      ranges = {{{0, q.size(0)}, {0, k.size(0)}}};
      return;
    }
    const auto range = [&](const Tensor& starts, int64_t i) {
      TORCH_CHECK(starts.device() == like.device() && starts.scalar_type() == at::kInt,
                  "cu_seqlens is int32 on the GPU");
      return Range{starts[i].item<int>(), (starts[i + 1] - starts[i]).item<int>()};
    };
    for (int64_t i = 0; i + 1 < query_starts->size(0); ++i)
      ranges.emplace_back(range(*query_starts, i), range(key_starts.value(), i));
    TORCH_CHECK(ranges.back().first.end() == q.size(0) && ranges.back().second.end() == k.size(0),
                "rows are left over");
  }

  Tensor take(const Tensor& x) const {
    TORCH_CHECK(x.dim() == 3 && x.device() == like.device() && x.dtype() == like.dtype(),
                "a tensor is of the wrong kind");
    TORCH_CHECK(x.stride(2) == 1 && (x.size(2) | x.stride(0) | x.stride(1) | x.storage_offset()) % 8 == 0,
                "misaligned");
    return x.cpu().to(at::kFloat);
  }

  /// [heads, tokens, dim]
  Tensor by_head(const Tensor& x, Range rows) const {
    return narrow(x, 0, rows).repeat_interleave(q.size(1) / x.size(1), 1).transpose(0, 1);
  }

  Tensor scores(Range queries, Range keys) const {
    const Tensor age = at::arange(queries.count).unsqueeze(1) - at::arange(keys.count);
    return at::matmul(by_head(q, queries), by_head(k, keys).mT()) * scale +
           mask(age, keys.count - queries.count);
  }

  /// The output, and the LSE as [heads, tokens] on the CPU.
  std::pair<Tensor, Tensor> forward() const {
    Tensors outs;
    Tensors lses;
    for (const auto& [queries, keys] : ranges) {
      const Tensor all = scores(queries, keys);
      outs.push_back(at::matmul(all.softmax(2), by_head(v, keys)));
      lses.push_back(all.logsumexp(2));
    }
    return {at::cat(outs, 1).transpose(0, 1).contiguous().to(like), at::cat(lses, 1)};
  }

  Three backward(const Tensor& grad_out, const Tensor& out, const Tensor& lse) const {
    TORCH_CHECK(out.is_contiguous() && grad_out.is_contiguous(), "out and its gradient must be dense");
    std::array<Tensors, 3> grads;
    for (const auto& [queries, keys] : ranges) {
      const Tensor grad = by_head(take(grad_out), queries);
      const Tensor weights = (scores(queries, keys) - narrow(lse, 1, queries).unsqueeze(2)).exp();
      const Tensor delta = (grad * by_head(take(out), queries)).sum(2, /*keepdim=*/true);
      const Tensor of_scores = weights * (at::matmul(grad, by_head(v, keys).mT()) - delta) * scale;
      grads[0].push_back(at::matmul(of_scores, by_head(k, keys)));
      grads[1].push_back(at::matmul(of_scores.mT(), by_head(q, queries)));
      grads[2].push_back(at::matmul(weights.mT(), grad));
    }
    const auto joined = [&](const Tensors& pieces, const Tensor& input) {
      return at::cat(pieces, 1)
          .unflatten(0, {input.size(1), -1})
          .sum(1)
          .transpose(0, 1)
          .contiguous()
          .to(like);
    };
    return {joined(grads[0], q), joined(grads[1], k), joined(grads[2], v)};
  }

  Tensor take_lse(const Tensor& lse, at::IntArrayRef shape) const {
    TORCH_CHECK(lse.sizes() == shape && lse.is_contiguous() && lse.scalar_type() == at::kFloat &&
                    lse.device() == like.device(),
                "the LSE is ", lse.sizes(), " with strides ", lse.strides(), ", not a dense ", shape);
    return lse.cpu();
  }

  void require_longest(int64_t queries, int64_t keys) const {
    for (const auto& range : ranges)
      TORCH_CHECK(range.first.count <= queries && range.second.count <= keys, "a maximum is too small");
  }
};

Tensor hiding(const Tensor& hidden) {
  return at::zeros(hidden.sizes()).masked_fill(hidden, -INFINITY);
}

Sequences for_flash(const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& query_starts,
                    const Maybe& key_starts, int64_t max_q, int64_t max_k, bool causal,
                    std::optional<double> scale, MaybeInt window_left, MaybeInt window_right) {
  const bool varlen = query_starts && query_starts->defined();
  TORCH_CHECK(at::isReducedFloatingType(q.scalar_type()) && q.dim() == (varlen ? 3 : 4) && q.size(-1) <= 256,
              "flash refuses this");
  TORCH_CHECK(!varlen || max_q > 1, "the LSE would have another shape");
  Sequences all(varlen ? q : q[0], varlen ? k : k[0], varlen ? v : v[0], query_starts, key_starts, scale);
  all.require_longest(max_q, max_k);
  const auto side = [&](int64_t keys) { return keys >= max_k ? -1 : keys; };
  int64_t left = side(window_left.value_or(-1));
  int64_t right = causal ? 0 : side(window_right.value_or(-1));
  if ((left < 0) != (right < 0)) (left < 0 ? left : right) = max_k;
  all.mask = [=](const Tensor& age, int64_t surplus) {
    return hiding(left < 0 ? at::zeros_like(age, at::kBool)
                           : (age + surplus > left).logical_or(age + surplus < -right));
  };
  return all;
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> emulated_flash_forward(
    const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& query_starts, const Maybe& key_starts,
    int64_t max_q, int64_t max_k, double /*dropout*/, bool causal, bool /*debug*/,
    std::optional<double> scale, MaybeInt left, MaybeInt right, const Maybe& /*used*/,
    const Maybe& /*alibi*/) {
  const OneLaunch launch("attention");
  const auto [out, lse] =
      for_flash(q, k, v, query_starts, key_starts, max_q, max_k, causal, scale, left, right).forward();
  return {out.view_as(q), (q.dim() == 3 ? lse : lse.unsqueeze(0)).to(q.device()), {}, {}, {}};
}

Three emulated_flash_backward(const Tensor& grad, const Tensor& q, const Tensor& k, const Tensor& v,
                              const Tensor& out, const Tensor& lse, const Tensor& query_starts,
                              const Tensor& key_starts, int64_t max_q, int64_t max_k, double /*dropout*/,
                              bool causal, const Tensor& /*rng*/, const Tensor& /*unused*/,
                              std::optional<double> scale, MaybeInt left, MaybeInt right) {
  const OneLaunch launch("attention");
  const Sequences all =
      for_flash(q, k, v, query_starts, key_starts, max_q, max_k, causal, scale, left, right);
  std::vector shape{all.q.size(1), all.q.size(0)};
  if (q.dim() == 4) shape.insert(shape.begin(), 1);
  const auto [dq, dk, dv] =
      all.backward(grad.flatten(0, -3), out.flatten(0, -3), all.take_lse(lse, shape).flatten(0, -2));
  return {dq.view_as(q), dk.view_as(k), dv.view_as(v)};
}

Sequences for_efficient(const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& bias,
                        const Maybe& query_starts, const Maybe& key_starts, int64_t mask_type,
                        MaybeInt window, std::optional<double> scale) {
  TORCH_CHECK(
      q.dim() == 4 && q.size(2) == k.size(2) && mask_type < 2 && (!window || (mask_type == 1 && window > 0)),
      "the memory-efficient kernel refuses this");
  Sequences all(q[0], k[0], v[0], query_starts, key_starts, scale);
  const bool biased = bias && bias->defined();
  TORCH_CHECK(
      !biased ||
          (all.ranges.size() == 1 && bias->sizes().equals({1, q.size(2), q.size(1), k.size(1)}) &&
           bias->dtype() == q.dtype() && (bias->stride(0) | bias->stride(1) | bias->stride(2)) % 8 == 0),
      "the bias is refused");
  all.mask = [=](const Tensor& age, int64_t /*surplus*/) {
    const Tensor own = hiding(mask_type == 1 ? (age < 0).logical_or(age >= window.value_or(INT32_MAX))
                                             : at::zeros_like(age, at::kBool));
    return biased ? own + bias->cpu()[0] : own;
  };
  return all;
}

std::tuple<Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt> efficient_forward(
    const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& bias, const Maybe& query_starts,
    const Maybe& key_starts, MaybeInt max_q, MaybeInt max_k, double /*dropout*/, int64_t mask_type,
    bool wants_lse, std::optional<double> scale, const Maybe& /*used*/, MaybeInt window) {
  const OneLaunch launch("attention");
  const Sequences all = for_efficient(q, k, v, bias, query_starts, key_starts, mask_type, window, scale);
  const int64_t longest = query_starts ? max_q.value() : q.size(1);
  all.require_longest(longest, max_k.value_or(k.size(1)));
  const auto [out, lse] = all.forward();
  const Tensor padded =
      at::full({std::ssize(all.ranges), q.size(2), wants_lse ? round_up(longest, 32) : 0}, INFINITY);
  for (int64_t i = 0; i < padded.size(0); ++i)
    padded[i].narrow(1, 0, all.ranges[i].first.count).copy_(narrow(lse, 1, all.ranges[i].first));
  return {out.unsqueeze(0), padded.to(q.device()), {}, {}, longest, 0};
}

std::tuple<Tensor, Tensor, Tensor, Tensor> efficient_backward(
    const Tensor& grad, const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& bias,
    const Tensor& out, const Maybe& query_starts, const Maybe& key_starts, int64_t max_q, int64_t max_k,
    const Tensor& lse, double /*dropout*/, const Tensor& /*seed*/, const Tensor& /*offset*/,
    int64_t mask_type, bool /*bias_grad*/, std::optional<double> scale, MaybeInt /*splits*/, MaybeInt window,
    bool /*shared*/) {
  const OneLaunch launch("attention");
  const Sequences all = for_efficient(q, k, v, bias, query_starts, key_starts, mask_type, window, scale);
  all.require_longest(max_q, max_k);
  const Tensor padded = all.take_lse(lse, {std::ssize(all.ranges), q.size(2), round_up(max_q, 32)});
  Tensors real;
  for (int64_t i = 0; i < padded.size(0); ++i) {
    real.push_back(padded[i].slice(1, 0, all.ranges[i].first.count));
    TORCH_CHECK(padded[i].slice(1, all.ranges[i].first.count).isposinf().all().item<bool>(),
                "the LSE's padding is not +inf");
  }
  const auto [dq, dk, dv] = all.backward(grad[0], out[0], at::cat(real, 1));
  return {dq.unsqueeze(0), dk.unsqueeze(0), dv.unsqueeze(0), {}};
}

/// Between [1, heads, tokens, dim] and [tokens, heads, dim], either way.
Tensor turned(const Tensor& x) {
  return x.dim() == 4 ? x[0].transpose(0, 1) : x.transpose(0, 1).unsqueeze(0);
}

Sequences for_cudnn(const Tensor& q, const Tensor& k, const Tensor& v, bool causal,
                    std::optional<double> scale) {
  TORCH_CHECK(at::isReducedFloatingType(q.scalar_type()) && q.dim() == 4 && q.size(3) <= 128 && k.size(2) > 1,
              "cuDNN refuses this");
  Sequences all(turned(q), turned(k), turned(v), {}, {}, scale);
  all.mask = [=](const Tensor& age, int64_t /*surplus*/) {
    return hiding(causal ? age < 0 : at::zeros_like(age, at::kBool));
  };
  return all;
}

std::tuple<Tensor, Tensor, Tensor, Tensor, c10::SymInt, c10::SymInt, Tensor, Tensor, Tensor> cudnn_forward(
    const Tensor& q, const Tensor& k, const Tensor& v, const Maybe& /*bias*/, bool wants_lse,
    double /*dropout*/, bool causal, bool /*debug*/, std::optional<double> scale) {
  const OneLaunch launch("attention");
  const auto [out, lse] = for_cudnn(q, k, v, causal, scale).forward();
  return {turned(out), wants_lse ? lse.view({1, q.size(1), q.size(2), 1}).to(q.device()) : Tensor(),
          {},          {},
          0,           0,
          {},          {},
          {}};
}

Three cudnn_backward(const Tensor& grad, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& out,
                     const Tensor& lse, const Tensor& seed, const Tensor& /*offset*/, const Tensor& /*bias*/,
                     const Tensor& /*query_starts*/, const Tensor& /*key_starts*/, int64_t max_q,
                     int64_t max_k, double /*dropout*/, bool causal, std::optional<double> scale) {
  const OneLaunch launch("attention");
  TORCH_CHECK(seed.device() == q.device() && max_q == q.size(2) && max_k == k.size(2),
              "cuDNN's backward pass refuses this");
  const Sequences all = for_cudnn(q, k, v, causal, scale);
  const auto [dq, dk, dv] =
      all.backward(turned(grad), turned(out), all.take_lse(lse, {1, q.size(1), max_q, 1}).view({-1, max_q}));
  return {turned(dq), turned(dk), turned(dv)};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_flash_attention_forward", emulated_flash_forward);
  library.impl("_flash_attention_backward", emulated_flash_backward);
  library.impl("_efficient_attention_forward", efficient_forward);
  library.impl("_efficient_attention_backward", efficient_backward);
  library.impl("_scaled_dot_product_cudnn_attention", cudnn_forward);
  library.impl("_scaled_dot_product_cudnn_attention_backward", cudnn_backward);
}

}  // namespace cplab
