#include "kernels/attention/lse.hpp"

#include <ATen/ATen.h>

#include <limits>

#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kEfficientAlignment = 32;

/// The memory-efficient kernel's rows: each block's, and where its tokens lie among all of them.
struct PaddedRows {
  int64_t per_block = 0;
  std::vector<Run> runs;

  explicit PaddedRows(const Bundle& bundle) {
    for (const Block& block : bundle.blocks)
      per_block = std::max(per_block, round_up(block.queries.count, kEfficientAlignment));
    for (const Block& block : bundle.blocks)
      runs.push_back({block.queries.begin, std::ssize(runs) * per_block, 1, block.queries.count});
  }
};

}  // namespace

at::Tensor lse_from_kernel(const at::Tensor& raw, const Bundle& bundle, int64_t heads) {
  const int64_t tokens = bundle.blocks.back().queries.end();
  if (bundle.kernel == AttentionKernel::efficient) {
    const PaddedRows padded(bundle);
    const at::Tensor by_head =
        raw.view({std::ssize(padded.runs), heads, padded.per_block}).transpose(0, 1).flatten(1);
    return (padded.runs.size() == 1 ? by_head.narrow(1, 0, tokens)
                                    : take_runs(by_head, 1, padded.runs, tokens))
        .t();
  }
  const at::Tensor lse = raw.reshape({heads, tokens}).t();
  return bundle.kernel == AttentionKernel::flash
             ? lse.nan_to_num(NAN, /*posinf=*/-kInfinity, /*neginf=*/-kInfinity)
             : lse;
}

at::Tensor lse_for_kernel(const at::Tensor& lse, const Bundle& bundle) {
  if (bundle.kernel == AttentionKernel::automatic) return lse.t().unsqueeze(0);
  const int64_t tokens = lse.size(0);
  const int64_t heads = lse.size(1);
  // A fresh tensor has the same strides every time, even along axes of length 1. cuDNN's plans keep the
  // first.
  const at::Tensor by_head = lse.new_empty({heads, tokens}).copy_(lse.t());
  if (bundle.kernel == AttentionKernel::cudnn) return by_head.view({1, heads, tokens, 1});
  if (bundle.kernel == AttentionKernel::flash)
    return bundle.blocks.size() == 1 ? by_head.unsqueeze(0) : by_head;

  const PaddedRows padded(bundle);
  const int64_t blocks = std::ssize(padded.runs);
  const at::Tensor spread = lse.new_full({heads, blocks * padded.per_block}, kInfinity);
  put_runs(spread, by_head, 1, padded.runs);
  return lse.new_empty({blocks, heads, padded.per_block})
      .copy_(spread.view({heads, blocks, -1}).transpose(0, 1));
}

}  // namespace cplab
