// Every operator's output and gradients against the float64 reference, through the check that precedes
// timing.
#include "tests/bench/rows.hpp"

namespace cplab::bench {
namespace {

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

TEST(Operators, ATapsGradientThatNearlyCancelsStillMatches) {
  for (int64_t seed = 0; seed < 100; ++seed) {
    Row row = row_of(Op::hyena_short, Strategy::halo, 1, {1915, 1});
    row.shape.channels = 2;
    EXPECT_EQ(rehearse(row, seed).problem, std::nullopt) << seed;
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
  const WorkloadMaker make = workloads_for(causal, 0);
  EXPECT_EQ(make(causal)->rehearse({}).problem, std::nullopt);  // The first workload sets the problem.
  EXPECT_THAT(make(windowed)->rehearse({}).problem.value_or(""), HasSubstr("is off by"));
}

}  // namespace
}  // namespace cplab::bench
