#pragma once

#include "kernels/attention/bundle.hpp"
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

/// Attention over a bundle of tightened blocks, which between them take every row of `inputs` in order. It
/// runs on one of LibTorch's fused kernels, and is scaled by 1 / sqrt(dim).
Partial flash_forward(const Qkv& inputs, const Bundle& bundle);

/// That bundle's share of the gradients, to be summed in float32. `result` is the merged result over all
/// keys.
Qkv flash_backward(const Qkv& inputs, const Bundle& bundle, const Partial& result,
                   const at::Tensor& grad_out);

}  // namespace cplab
