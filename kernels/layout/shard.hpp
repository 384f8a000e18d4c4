#pragma once

#include "include/cplab/shard.hpp"
#include "kernels/autograd.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// The copies that sharding and padding are built on. They take any dtype and strides, and autograd does not
/// record them. `take_runs` makes a part with `slots` slots along `dim`, and `put_runs` writes a part into
/// its places in `whole`.
at::Tensor take_runs(const at::Tensor& whole, int64_t dim, const std::vector<Run>& runs, int64_t slots);
void put_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs);

}  // namespace cplab
