#pragma once

#include "kernels/autograd.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// A rank's slots of `whole`, whose axis `dim` is the padded pack. Differentiable.
at::Tensor shard(const at::Tensor& whole, int64_t dim, const Layout& layout, int rank);

/// The exact inverse of sharding: the padded pack, from every rank's shard.
at::Tensor unshard(const Tensors& shards, int64_t dim, const Layout& layout);

/// Puts `fill` after each document of `tokens` along `dim`; `trim` takes it away again.
at::Tensor pad(const at::Tensor& tokens, int64_t dim, const Packing& packing, const at::Scalar& fill = 0);
at::Tensor trim(const at::Tensor& padded, int64_t dim, const Packing& packing);

/// The copies beneath all of these, for any dtype and strides, unseen by autograd. `take_runs` makes a
/// part with `slots` slots along `dim`; `put_runs` writes a part into its places in `whole`.
at::Tensor take_runs(const at::Tensor& whole, int64_t dim, const std::vector<Run>& runs, int64_t slots);
void put_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs);

}  // namespace cplab
