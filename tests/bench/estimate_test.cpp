#include "bench/estimate.hpp"

#include "bench/sweep.hpp"
#include "tests/bench/rows.hpp"

namespace cplab::bench {
namespace {

TEST(Estimate, IsNearTheMeasuredPeakAndItsFloorIsBelowIt) {
  const Sweep sweep{.ops = {Op::shard, Op::merge, Op::attention, Op::hyena_short, Op::hyena_medium,
                            Op::hyena_long, Op::mamba2},
                    .all_strategies = true,
                    .cps = {1, 4},
                    .seq_lens = {2048},
                    .passes = {Pass::forward, Pass::forward_backward},
                    .shape = {.heads = 8, .kv_heads = 4, .head_dim = 32, .channels = 128}};
  for (const Row& row : rows_of({sweep})) {
    if (row.obstacle()) continue;
    const Rehearsal alone = solo_workloads(0)(row)->rehearse({.solo_rank = row.cp / 2});
    const auto peak = static_cast<double>(alone.ranks.front().peak_bytes);
    EXPECT_LE(least_peak_bytes(row), peak) << row.name();
    EXPECT_NEAR(estimated_peak_bytes(row) / peak, 1, 0.25) << row.name();
  }
}

}  // namespace
}  // namespace cplab::bench
