#include "bench/sweep.hpp"

#include <set>

#include "bench/measurement.hpp"
#include "bench/sweep_size.hpp"
#include "tests/helpers.hpp"

namespace cplab::bench {
namespace {

TEST(Sweep, EveryCombinationIsARowWithItsOwnName) {
  const auto rows = rows_of({Sweep{.ops = {operators::attention(), operators::merge()},
                                   .all_strategies = true,
                                   .kernels = {Kernel::tuned, Kernel::stock}}});
  std::set<std::string> names;
  for (const Row& row : rows) names.insert(row.name());
  EXPECT_EQ(rows.size(), (4 + 1) * 2 * 4 * 3);
  EXPECT_EQ(names.size(), rows.size());
  EXPECT_EQ(rows[1].name(),
            "attention/ring/tuned/fwd/float32/cp:2/seq_len:2048/heads:2/kv_heads:2/head_dim:128/mask:causal/"
            "layout:zigzag");
}

TEST(Sweep, TooManyRowsAreRefused) {
  EXPECT_THAT(refusal([] { rows_of({Sweep{.cps = std::vector(1000, 1), .seq_lens = Ints(101, 8)}}); }),
              HasSubstr("limit of 100,000"));
}

TEST(Sweep, TheLimitOnDocumentsIsFoundFromTheAxesAlone) {
  // Each row has 2^19 + 2^18 documents over its two lengths, so 85 such pairs fit in 2^26 and 86 do not.
  const auto add = [](size_t cps) {
    SweepSize(0).add({.ops = {operators::merge()},
                      .cps = std::vector(cps, 1),
                      .seq_lens = {1 << 20, (1 << 19) - 1},
                      .documents = DocumentSource("--documents", "fixed:2", "")});
  };
  EXPECT_NO_THROW(add(85));
  EXPECT_THAT(refusal([&] { add(86); }), HasSubstr("67,633,152 documents in all its rows, past the limit"));
}

TEST(Sweep, ALimitIsCheckedBeforeAnyRowIsMade) {
  int rows_made = 0;
  const ShapeAxis counter{[&](Row& row) { rows_made += row.shape.heads == 7 ? 1 : 0; }};
  const Sweep marked{.shape = {.heads = 7}, .shape_axes = {counter}};
  const Sweep large{.cps = std::vector(1000, 1), .seq_lens = Ints(101, 8)};
  EXPECT_THAT(refusal([&] { rows_of({marked, large}); }), HasSubstr("limit of 100,000"));
  EXPECT_EQ(rows_made, 0);
  rows_of({marked});
  EXPECT_GT(rows_made, 0);
}

TEST(Sweep, AttentionFlopsCountTheUnmaskedArea) {
  Row row{.op = operators::attention(), .seq_len = 10, .shape = {.batch = 3, .heads = 2, .head_dim = 8}};
  EXPECT_EQ(row.op->flops(row), 4 * 3 * 55 * 2 * 8);
  row.pass = Pass::forward_backward;
  row.shape.mask = {MaskKind::window, 2};
  EXPECT_EQ(row.op->flops(row), 3.5 * 4 * 3 * 19 * 2 * 8);
}

TEST(Sweep, RatiosComeFromTheRightPeers) {
  const auto measured = [](Kernel kernel, int cp, std::vector<double> samples) {
    return Measurement{.row = {.op = operators::hyena_long(), .kernel = kernel, .cp = cp, .seq_len = 100},
                       .samples = std::move(samples)};
  };
  const Measurement single = measured(Kernel::tuned, 1, {8, 9, 100});
  const Measurement split = measured(Kernel::tuned, 4, {2, 3, 4});
  const Measurement stock = measured(Kernel::stock, 4, {10, 6, 40});
  const Json json = to_json(split, {&single, &split, &stock});
  EXPECT_EQ(json["seconds"], 3);
  EXPECT_EQ(json["efficiency"], 1);  // The rounds give 1, 0.75 and 6.25.
  EXPECT_EQ(json["speedup"], 5);
  EXPECT_TRUE(to_json(stock, {&single, &split, &stock})["efficiency"].is_null());
}

TEST(Sweep, ASpeedUpIsAgainstTheStockRowOfTheSameInnerCp) {
  const auto measured = [](Kernel kernel, int inner_cp, double seconds) {
    return Measurement{.row = {.op = operators::attention(),
                               .strategy = Strategy::hierarchical,
                               .kernel = kernel,
                               .cp = 8,
                               .seq_len = 64,
                               .shape = {.inner_cp = inner_cp}},
                       .samples = {seconds}};
  };
  const Measurement other = measured(Kernel::stock, 2, 10);
  const Measurement stock = measured(Kernel::stock, 4, 3);
  const Measurement tuned = measured(Kernel::tuned, 4, 1);
  EXPECT_EQ(to_json(tuned, {&other, &stock, &tuned})["speedup"], 3);
}

TEST(Sweep, ARowThatFailsItsCheckCarriesNoSpeed) {
  Measurement measurement{.row = {.op = operators::shard()}, .samples = {1}};
  measurement.record({.ranks = {{}}, .checks = {{"output", 1, 1e-6, 0.5}}, .failure = "output is off"});
  const Json json = to_json(measurement, {});
  EXPECT_EQ(json["status"], "failed");
  EXPECT_EQ(json["verified"], false);
  EXPECT_EQ(json["max_error"], 0.5);
  EXPECT_TRUE(json["seconds"].is_null() && json["tokens_per_second"].is_null() && json["samples"].empty());
}

}  // namespace
}  // namespace cplab::bench
