#pragma once

#include <vector>

#include "kernels/attention/bundle.hpp"
#include "kernels/layout/heads.hpp"

namespace cplab {

/// TransformerEngine's p2p, all_gather, a2a and a2a+p2p.
enum class AttentionStrategy { ring, all_gather, all_to_all, hierarchical };
inline Names names_of(AttentionStrategy /*tag*/) {
  return {"ring", "all-gather", "all-to-all", "hierarchical"};
}

struct AttentionSpec {
  AttentionStrategy strategy = AttentionStrategy::ring;
  Mask mask;
  int inner_cp = 1;  ///< Under `hierarchical`: the ranks of each all-to-all, a divisor of the CP size.
  int64_t heads = 1;
  int64_t kv_heads = 1;
  AttentionKernel kernel = AttentionKernel::automatic;
};

/// One rank's part in attention. Inner ranks trade tokens for heads, and outer ranks then exchange keys.
/// The ring and the all-gather have one inner rank, and the all-to-all has one outer.
struct AttentionPlan {
  AttentionStrategy strategy;
  AttentionKernel kernel;
  std::vector<int> inner_ranks;
  std::vector<int> outer_ranks;
  HeadMap heads;
  std::vector<RingStep> steps;  ///< Among the outer ranks, over the coarsened layout.
};

AttentionPlan plan_attention(const AttentionSpec& spec, const Layout& layout, int rank);

/// The largest divisor of `cp` that is at most its square root.
int default_inner_cp(int cp);

}  // namespace cplab
