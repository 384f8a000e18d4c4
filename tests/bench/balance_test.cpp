#include "bench/balance.hpp"

#include "bench/documents.hpp"
#include "tests/bench/rows.hpp"

namespace cplab::bench {
namespace {

RC_GTEST_PROP(Balance, ARanksWorkIsThePairsThatItsQueriesSee, ()) {
  Row row = row_of(operators::attention(), Strategy::ring, draw(1, 8), draw_awkward_lengths(100));
  row.shape.layout = static_cast<LayoutKind>(draw(0, 2));
  row.shape.mask = {static_cast<MaskKind>(draw(0, 2)), draw<int64_t>(1, 30)};
  const Mask& mask = row.shape.mask;
  const Layout layout = row.layout();
  std::vector<double> counted(row.cp);
  for (int rank = 0; rank < row.cp; ++rank) {
    for (const Chunk& chunk : layout.chunks(rank)) {
      for (int64_t i = 0; i < chunk.tokens; ++i) {
        int64_t keys = chunk.position + i * chunk.stride + 1;
        if (mask.kind == MaskKind::window) keys = std::min(keys, mask.window);
        if (mask.kind == MaskKind::full) keys = layout.packing().tokens_of(chunk.document);
        counted[rank] += static_cast<double>(keys * row.shape.heads);
      }
    }
  }
  RC_ASSERT(work_by_rank(row) == counted);
}

TEST(Balance, ZigzagEvensOutWhatContiguousChunksDoNot) {
  Row row = row_of(operators::attention(), Strategy::ring, 4, {8});
  EXPECT_EQ(imbalance(row), 1);
  row.shape.layout = LayoutKind::contiguous;
  EXPECT_DOUBLE_EQ(imbalance(row), 15.0 / 9);
  EXPECT_EQ(busiest_rank(row), 3);
}

TEST(Balance, AllToAllIsAsEvenAsItsHeads) {
  Row row = row_of(operators::attention(), Strategy::all_to_all, 2, {5, 9});
  EXPECT_EQ(imbalance(row), 1);
  row.shape.heads = 3;
  EXPECT_DOUBLE_EQ(imbalance(row), 4.0 / 3);
}

TEST(Documents, ADistributionFillsThePackAndHasItsMean) {
  for (const std::string_view name : names_of(Distribution{})) {
    const DocumentSource source("--documents", std::string(name) + ":100", "");
    const Ints pack = source.pack(1'000'000, 0);
    EXPECT_EQ(std::reduce(pack.begin(), pack.end()), 1'000'000) << name;
    EXPECT_NEAR(static_cast<double>(pack.size()), 10'000, 500) << name;
    const Ints shorter = source.pack(1000, 0);
    EXPECT_TRUE(std::equal(shorter.begin(), shorter.end() - 1, pack.begin())) << name;
  }
}

TEST(Documents, AFileStartsAgainAndItsLastDocumentIsCut) {
  const DocumentSource source("--documents", "lengths.csv", CPLAB_SOURCE_DIR "/examples/sweeps");
  EXPECT_THAT(source.pack(30'000, 0), ElementsAre(5210, 388, 12907, 1766, 47, 3019, 5210, 388, 1065));
}

}  // namespace
}  // namespace cplab::bench
