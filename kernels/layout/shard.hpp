#pragma once

#include "include/cplab/shard.hpp"
#include "kernels/autograd.hpp"
#include "kernels/layout/layout.hpp"

namespace cplab {

/// The copies beneath sharding and padding, for any dtype and strides, unseen by autograd. `take_runs` makes
/// a part with `slots` slots along `dim`; `put_runs` writes a part into its places in `whole`.
at::Tensor take_runs(const at::Tensor& whole, int64_t dim, const std::vector<Run>& runs, int64_t slots);
void put_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs);

}  // namespace cplab
