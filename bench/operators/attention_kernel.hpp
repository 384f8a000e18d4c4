#pragma once

#include "bench/operators/kernel_operator.hpp"
#include "kernels/attention/attention.hpp"

namespace cplab::bench {

/// Does what `merge_block` does, in plain LibTorch calls.
void stock_merge(const Partial& running, const Partial& block);

/// Returns the maker of attention's kernels for the rows of one problem. Where a row leaves a choice open, a
/// short trial settles it, once for all the row's ranks in this process:
///
/// - On a GPU, `--attention-kernel auto` takes the fastest of LibTorch's kernels that suit the row.
/// - At CP 1, `stock` is one call of scaled_dot_product_attention if that is no slower than going block by
/// block.
std::function<RankKernel(const KernelContext&)> attention_kernels();

}  // namespace cplab::bench
