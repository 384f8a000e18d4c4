#include "kernels/attention/flash.hpp"

#include <ATen/ATen.h>

#include <cmath>
#include <limits>
#include <optional>

#include "kernels/attention/schedule.hpp"
#include "kernels/autograd.hpp"

namespace cplab {
namespace {

/// The CPU kernel knows two bands: all keys, and causal from the top left corner.
constexpr Band kCausal{0, Band::kUnbounded};

bool is_native(const Band& band) {
  return band == Band{} || band == kCausal;
}

/// Any other band is cut into tiles of queries. A tile's keys are an unmasked middle and up to two edges,
/// so no mask has a side of more than twice the tile.
std::vector<Block> tiles_of(const Qkv& inputs, const Band& band) {
  const int64_t queries = inputs.q.size(0);
  const int64_t keys = inputs.k.size(0);
  const int64_t tile =
      band.farthest - band.nearest < 2048 ? 192 : 768;  // The kernel's own tiles grow at these.
  std::vector<Block> tiles;
  for (int64_t first = 0; first < queries; first += tile) {
    const Range rows{first, std::min(tile, queries - first)};
    const auto add = [&](int64_t begin, int64_t end) {
      const int64_t shift = first - begin;
      const Block piece =
          tightened({rows, {begin, end - begin}, {band.nearest - shift, band.farthest - shift}});
      if (piece.queries.count > 0) tiles.push_back(piece);
    };
    const int64_t middle_begin = std::clamp<int64_t>(rows.end() - 1 - band.farthest, 0, keys);
    const int64_t middle_end = std::clamp<int64_t>(first - band.nearest, 0, keys);
    if (middle_end <= middle_begin) {
      add(0, keys);
      continue;
    }
    add(0, middle_begin);
    add(middle_begin, middle_end);
    add(middle_end, keys);
  }
  return tiles;
}

std::optional<at::Tensor> additive_mask(const Qkv& inputs, const Band& band) {
  if (is_native(band)) return std::nullopt;
  const int64_t queries = inputs.q.size(0);
  const int64_t keys = inputs.k.size(0);
  const at::Tensor shown = at::ones({queries, keys}, inputs.q.options().dtype(at::kBool))
                               .tril_(std::min(-band.nearest, keys))
                               .triu_(std::max(-band.farthest, -queries));
  return at::full({queries, keys}, -std::numeric_limits<float>::infinity(), inputs.q.options())
      .masked_fill_(shown, 0);
}

/// [tokens, heads, ...] as the kernel's [1, heads, tokens, ...], and back. Neither copies.
at::Tensor to_kernel(const at::Tensor& tensor) {
  // The kernel takes a last stride of 1 for granted.
  const bool usable = tensor.dim() == 2 || tensor.stride(2) == 1;
  return (usable ? tensor : tensor.contiguous()).transpose(0, 1).unsqueeze(0);
}

at::Tensor from_kernel(const at::Tensor& tensor) {
  return tensor.squeeze(0).transpose(0, 1);
}

Partial call_forward(const Qkv& inputs, const Band& band) {
  const auto [out, lse] = at::_scaled_dot_product_flash_attention_for_cpu(
      to_kernel(inputs.q), to_kernel(inputs.k), to_kernel(inputs.v), /*dropout_p=*/0, band == kCausal,
      additive_mask(inputs, band));
  return {from_kernel(out), from_kernel(lse)};
}

Qkv call_backward(const Qkv& narrow, const Band& band, const Partial& result, const at::Tensor& grad_out) {
  // In 16-bit types the kernel's backward pass is several times slower than widening and running it in
  // float32.
  const Qkv inputs{widened(narrow.q), widened(narrow.k), widened(narrow.v)};
  const auto [q, k, v] = at::_scaled_dot_product_flash_attention_for_cpu_backward(
      to_kernel(widened(grad_out)), to_kernel(inputs.q), to_kernel(inputs.k), to_kernel(inputs.v),
      to_kernel(widened(result.out)), to_kernel(result.lse), /*dropout_p=*/0, band == kCausal,
      additive_mask(inputs, band));
  return {from_kernel(q), from_kernel(k), from_kernel(v)};
}

/// For a block in which each query sees one key: its own, or the block's only one. Where that key is all that
/// a query sees anywhere, its output is that key's value, and dq and dk are zero. The kernel subtracts two
/// rounded sums there and returns noise; subtracting before the sum gives the zero.
Qkv single_key_backward(const Qkv& inputs, const Partial& result, const at::Tensor& grad_out) {
  const auto grouped = [&](const at::Tensor& x) { return widened(x).unflatten(1, {inputs.k.size(1), -1}); };
  const at::Tensor q = grouped(inputs.q);
  const at::Tensor k = grouped(inputs.k);
  const at::Tensor grad = grouped(grad_out);
  const auto dot = [](const at::Tensor& a, const at::Tensor& b) { return (a * b).sum(-1, /*keepdim=*/true); };
  const double scale = 1 / std::sqrt(static_cast<double>(q.size(3)));
  const at::Tensor weight = (dot(q, k) * scale - grouped(result.lse).unsqueeze(3)).exp();
  const at::Tensor grad_score = weight * dot(grad, grouped(inputs.v) - grouped(result.out)) * scale;
  return {(grad_score * k).flatten(1, 2), (grad_score * q).sum_to_size(k.sizes()).squeeze(2),
          (weight * grad).sum_to_size(k.sizes()).squeeze(2)};
}

}  // namespace

Partial flash_forward(const Qkv& inputs, const Band& band) {
  if (is_native(band)) return call_forward(inputs, band);
  Partial result = Partial::empty(inputs.q);
  for (const Block& tile : tiles_of(inputs, band)) {
    merge_block(result.rows(tile.queries), call_forward(inputs.rows(tile.queries, tile.keys), tile.band));
  }
  return result;
}

Qkv flash_backward(const Qkv& inputs, const Band& band, const Partial& result, const at::Tensor& grad_out) {
  if (inputs.k.size(0) == 1 || band.nearest == band.farthest)
    return single_key_backward(inputs, result, grad_out);
  if (is_native(band)) return call_backward(inputs, band, result, grad_out);
  Qkv grads = Qkv::zeros_like(inputs);
  for (const Block& tile : tiles_of(inputs, band)) {
    grads.rows(tile.queries, tile.keys)
        .add(call_backward(inputs.rows(tile.queries, tile.keys), tile.band, result.rows(tile.queries),
                           grad_out.narrow(0, tile.queries.begin, tile.queries.count)));
  }
  return grads;
}

Qkv Qkv::zeros_like(const Qkv& inputs) {
  const auto options = inputs.q.options().dtype(at::kFloat);
  return {at::zeros(inputs.q.sizes(), options), at::zeros(inputs.k.sizes(), options),
          at::zeros(inputs.v.sizes(), options)};
}

void Qkv::add(const Qkv& other) const {
  q.add_(other.q);
  k.add_(other.k);
  v.add_(other.v);
}

}  // namespace cplab
