#pragma once

#include "kernels/attention/mask.hpp"
#include "kernels/attention/merge.hpp"

namespace cplab {

/// Queries, keys and values, or their gradients. q: [tokens, heads, dim]; k, v: [tokens, kv heads, dim].
/// KV head h serves the h-th group of heads / kv heads neighbouring heads.
struct Qkv {
  at::Tensor q;
  at::Tensor k;
  at::Tensor v;

  /// In float32, to sum gradients in.
  static Qkv zeros_like(const Qkv& inputs);
  void add(const Qkv& other) const;

  /// Views of some tokens.
  Qkv rows(Range queries, Range keys) const {
    return {q.narrow(0, queries.begin, queries.count), k.narrow(0, keys.begin, keys.count),
            v.narrow(0, keys.begin, keys.count)};
  }
};

/// One tightened block of attention on LibTorch's flash kernel, scaled by 1 / sqrt(dim).
Partial flash_forward(const Qkv& inputs, const Band& band);

/// That block's share of the gradients, in float32. `result` is the merged result over all keys.
Qkv flash_backward(const Qkv& inputs, const Band& band, const Partial& result, const at::Tensor& grad_out);

}  // namespace cplab
