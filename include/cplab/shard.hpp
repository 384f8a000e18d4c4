#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "layout.hpp"

/// These functions move tensors into a layout and out of it. Link cplab::kernels. A wrong shape throws
/// c10::Error.
namespace cplab {

/// Returns a rank's slots of `whole`, whose axis `dim` is the padded pack. This is differentiable.
at::Tensor shard(const at::Tensor& whole, int64_t dim, const Layout& layout, int rank);

/// Rebuilds the padded pack from every rank's shard. It is the exact inverse of `shard`.
at::Tensor unshard(const std::vector<at::Tensor>& shards, int64_t dim, const Layout& layout);

/// `pad` inserts `fill` after each document of `tokens` along `dim`, and `trim` removes it again.
at::Tensor pad(const at::Tensor& tokens, int64_t dim, const Packing& packing, const at::Scalar& fill = 0);
at::Tensor trim(const at::Tensor& padded, int64_t dim, const Packing& packing);

}  // namespace cplab
