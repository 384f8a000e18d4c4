// Every operator's output and gradients against the float64 reference, through the check that precedes
// timing.
#include "bench/workload.hpp"
#include "tests/helpers.hpp"

namespace cplab::bench {
namespace {

Row row_of(Op op, std::optional<Strategy> strategy, int cp, const Ints& lengths) {
  return {.op = op,
          .strategy = strategy,
          .cp = cp,
          .seq_len = std::reduce(lengths.begin(), lengths.end()),
          .pass = Pass::forward_backward,
          .shape = {.doc_lengths = lengths, .head_dim = 8, .channels = 6, .state_size = 4}};
}

Rehearsal rehearse(const Row& row, int64_t seed = 0, const LaunchOptions& options = {}) {
  return workloads_for(row, seed)(row)->rehearse(options);
}

int64_t peak_of(const Row& row) {
  const Rehearsal rehearsal = rehearse(row);
  EXPECT_EQ(rehearsal.problem, std::nullopt) << row.name();
  return std::ranges::max_element(rehearsal.ranks, {}, &RankOutcome::peak_bytes)->peak_bytes;
}

void check_any(Op op, int64_t longest) {
  const std::vector<Strategy> strategies = strategies_of(op);
  Row row = row_of(op, std::nullopt, draw(1, 8), draw_awkward_lengths(longest));
  if (!strategies.empty()) row.strategy = draw_from(strategies);
  row.kernel = draw_from<Kernel>({Kernel::tuned, Kernel::tuned, Kernel::stock});
  row.pass = op == Op::merge
                 ? Pass::forward
                 : draw_from<Pass>({Pass::forward_backward, Pass::forward_backward, Pass::forward});
  row.dtype = draw_from<DType>({DType::float32, DType::float32, DType::bfloat16, DType::float16});
  Shape& shape = row.shape;
  shape.layout = static_cast<LayoutKind>(draw(0, 2));
  shape.mask = {static_cast<MaskKind>(draw(0, 2)), draw<int64_t>(1, draw_from<int64_t>({4, longest}))};
  shape.groups = shape.kv_heads = draw<int64_t>(1, 3);
  shape.heads = shape.channels = row.groups() * draw<int64_t>(1, 3);
  shape.inner_cp = std::gcd(row.cp, draw(1, 8));
  RC_PRE(!row.obstacle());
  RC_LOG() << row.name() << " " << Json(shape.doc_lengths) << '\n';
  const Rehearsal rehearsal = rehearse(row, draw(0, 99), {.threads_per_rank = draw_from<int>({1, 1, 1, 2})});
  RC_ASSERT(rehearsal.problem.value_or("") == "");
}

RC_GTEST_PROP(Operators, ShardMatches, ()) {
  check_any(Op::shard, 301);
}
RC_GTEST_PROP(Operators, MergeMatches, ()) {
  check_any(Op::merge, 301);
}
RC_GTEST_PROP(Operators, AttentionMatches, ()) {
  check_any(Op::attention, 601);
}
RC_GTEST_PROP(Operators, ShortHyenaMatches, ()) {
  check_any(Op::hyena_short, 5001);
}
RC_GTEST_PROP(Operators, MediumHyenaMatches, ()) {
  check_any(Op::hyena_medium, 5001);
}
RC_GTEST_PROP(Operators, LongHyenaMatches, ()) {
  check_any(Op::hyena_long, 5001);
}
RC_GTEST_PROP(Operators, MambaMatches, ()) {
  check_any(Op::mamba2, 601);
}

TEST(Operators, EveryStrategyMatchesAtEveryCpSizeOnAnAwkwardPack) {
  for (const Op op :
       {Op::shard, Op::attention, Op::hyena_short, Op::hyena_medium, Op::hyena_long, Op::mamba2}) {
    for (const Strategy strategy : strategies_of(op)) {
      for (const int cp : {1, 2, 3, 4, 5, 6, 7, 8}) {
        Row row = row_of(op, strategy, cp, {1, 0, 333, 3, 1, 64, 0});
        row.shape.heads = 6;
        row.shape.kv_heads = row.shape.groups = 2;
        const Rehearsal rehearsal = rehearse(row);
        EXPECT_EQ(rehearsal.problem, std::nullopt) << row.name();
        EXPECT_GE(rehearsal.checks.size(), op == Op::shard ? 2 : 4);
      }
    }
  }
}

TEST(Operators, AQueryThatSeesOneKeyGetsExactlyNoGradient) {
  for (const Ints& lengths : {Ints{1, 1, 1}, Ints{50}}) {
    Row row = row_of(Op::attention, Strategy::ring, 3, lengths);
    row.dtype = DType::bfloat16;
    row.shape.head_dim = 128;
    if (lengths.size() == 1) row.shape.mask = {MaskKind::window, 1};
    const Rehearsal rehearsal = rehearse(row);
    EXPECT_EQ(std::ranges::find(rehearsal.checks, "grad.q", &TensorCheck::name)->max_error, 0);
    EXPECT_EQ(rehearsal.problem, std::nullopt);
  }
}

TEST(Operators, AWideWindowMatchesWithoutASquareMask) {
  for (const Strategy strategy : strategies_of(Op::attention)) {
    Row row = row_of(Op::attention, strategy, 2, {8001});
    row.shape.mask = {MaskKind::window, 2500};
    EXPECT_LT(peak_of(row), 8001 * 8001 / 8) << row.name();
  }
}

TEST(Operators, MemoryFallsWithCpAndGrowsLinearlyWithLength) {
  for (const Op op : {Op::attention, Op::hyena_short, Op::hyena_medium, Op::hyena_long}) {
    const auto peak = [&](int cp, int64_t length) {
      Row row = row_of(op, strategies_of(op).front(), cp, {length});
      row.shape.channels = 32;
      row.shape.head_dim = 64;
      return static_cast<double>(peak_of(row));
    };
    const int64_t length = op == Op::attention ? 4096 : 16384;
    EXPECT_LE(peak(8, length), 0.35 * peak(2, length)) << name_of(op);
    EXPECT_LE(peak(2, length), 11 * peak(2, length / 10)) << name_of(op);
  }
}

TEST(Operators, HyenaNeedsLittleBeyondItsInputsAndOutputsInAnyDtype) {
  for (const Op op : {Op::hyena_short, Op::hyena_medium, Op::hyena_long}) {
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      Row row = row_of(op, strategies_of(op).front(), 1, {4096});
      row.shape.channels = 256;
      row.pass = Pass::forward;
      row.dtype = dtype;
      EXPECT_LT(rehearse(row).workspace_bytes.value(), 4096 * 256 / 8) << row.name();
    }
  }
}

TEST(Operators, PassedStateCostsTheSameAtAnyLength) {
  for (const Op op : {Op::hyena_long, Op::mamba2}) {
    const auto sent = [&](int64_t length) {
      return rehearse(row_of(op, Strategy::state, 4, {length})).ranks[1].log.sent_bytes();
    };
    EXPECT_GT(sent(256), 0);
    EXPECT_EQ(sent(256), sent(8192));
  }
}

TEST(Operators, ALargeProblemSaysWhatWasChecked) {
  Row row = row_of(Op::hyena_short, Strategy::halo, 2, {16384});
  row.shape.channels = 256;
  const Rehearsal rehearsal = rehearse(row);
  EXPECT_EQ(rehearsal.problem, std::nullopt);
  EXPECT_EQ(rehearsal.coverage, "every token of 8 of 16 filter groups");
}

TEST(Operators, ResultsThatBypassTheCachesMatchOnOddLengths) {
  for (const Op op : {Op::hyena_short, Op::hyena_medium, Op::hyena_long}) {
    Row row = row_of(op, strategies_of(op).front(), 2, {9001, 5, 7777});
    row.shape.channels = 256;
    EXPECT_EQ(rehearse(row).problem, std::nullopt) << row.name();
  }
}

TEST(Operators, AWrongResultFailsTheCheck) {
  const Row causal = row_of(Op::attention, Strategy::ring, 2, {64});
  Row windowed = causal;
  windowed.shape.mask = {MaskKind::window, 63};  // One pair fewer than the problem's reference.
  EXPECT_THAT(workloads_for(causal, 0)(windowed)->rehearse({}).problem.value_or(""), HasSubstr("is off by"));
}

}  // namespace
}  // namespace cplab::bench
