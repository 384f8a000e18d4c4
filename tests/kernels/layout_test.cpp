#include "kernels/layout/layout.hpp"

#include "kernels/layout/batch.hpp"
#include "kernels/layout/heads.hpp"
#include "kernels/layout/regroup.hpp"
#include "kernels/layout/shard.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

Layout zigzag_of(const Json& item) {
  return Layout::of_documents(LayoutKind::zigzag, item["cp"],
                              lengths_from_cu_seqlens("cu_seqlens", item["cu_seqlens"]));
}

void expect_ranks(const Layout& layout, const Json& ranks) {
  for (int rank = 0; rank < layout.cp(); ++rank) {
    EXPECT_EQ(layout.indices(rank), ranks[rank].get<Ints>());
    EXPECT_EQ(values_of(shard(at::arange(layout.packing().slots()), 0, layout, rank)),
              ranks[rank].get<Ints>());
  }
}

Layout draw_layout() {
  return Layout::of_documents(static_cast<LayoutKind>(draw(0, 2)), draw(1, 8), draw_awkward_lengths(101));
}

TEST(Layout, ZigzagIsMegatrons) {
  for (const Json& item : golden("zigzag", "kind", "indices")) {
    expect_ranks(Layout::of_documents(LayoutKind::zigzag, item["cp"], {item["seq_len"].get<int64_t>()}),
                 item["ranks"]);
  }
}

TEST(Layout, PackedZigzagIsTransformerEngines) {
  for (const Json& item : golden("thd_partition", "kind", "partition"))
    expect_ranks(zigzag_of(item), item["ranks"]);
}

TEST(Layout, PaddingIsTransformerEngines) {
  for (const Json& item : golden("thd_partition", "kind", "padding")) {
    const Packing packing =
        Packing::of_documents(lengths_from_cu_seqlens("cu_seqlens", item["cu_seqlens"]), item["multiple"]);
    const Layout layout(LayoutKind::zigzag, item["cp"], packing);
    const at::Tensor ids = at::arange(1, packing.tokens() + 1);
    EXPECT_EQ(packing.cu_seqlens_padded, item["cu_seqlens_padded"].get<Ints>());
    EXPECT_EQ(values_of(pad(ids, 0, packing)), item["input_ids_padded"].get<Ints>());
    EXPECT_EQ(values_of(pad(ids + 100, 0, packing, -100)), item["labels_padded"].get<Ints>());
    expect_ranks(layout, item["ranks"]);
    for (int rank = 0; rank < layout.cp(); ++rank) {
      EXPECT_EQ(layout.positions(rank),
                values_of(shard(index_tensor(item["position_ids"]), 0, layout, rank)));
    }
  }
}

TEST(Layout, DocumentsThatUpstreamTruncatesAreRefusedUnpadded) {
  for (const Json& item : golden("thd_partition", "kind", "unpadded_silent_drop")) {
    EXPECT_THROW(Layout(LayoutKind::zigzag, item["cp"], {item["cu_seqlens"], item["cu_seqlens"]}),
                 std::invalid_argument);
    EXPECT_GT(zigzag_of(item).packing().slots(), item["cu_seqlens"].back().get<int64_t>());
  }
}

TEST(Layout, ContiguousAndStripedCutEachDocument) {
  expect_ranks(Layout::of_documents(LayoutKind::contiguous, 2, {5, 4}),
               Json::parse("[[0,1,2,6,7], [3,4,5,8,9]]"));
  expect_ranks(Layout::of_documents(LayoutKind::striped, 3, {5, 3}),
               Json::parse("[[0,3,6], [1,4,7], [2,5,8]]"));
}

TEST(Layout, ABatchSplitsEachFieldAlongItsOwnAxis) {
  const Json item = golden("zigzag", "kind", "attention_mask").front();
  const Batch batch{{{"mask", at::arange(8).view({1, 1, 8, 1}).expand({1, 1, 8, 8}), 2},
                     {"tokens", at::arange(16).view({2, 8}), 1},
                     {"placeholder", at::ones({1}), std::nullopt}},
                    Packing::of_rows({8, 5}, 4)};
  for (int rank = 0; rank < 2; ++rank) {
    const Batch local = shard_batch(batch, LayoutKind::zigzag, 2, rank);
    EXPECT_EQ(local.at("mask").sizes().vec(), item["output_shape"].get<Ints>());
    EXPECT_EQ(values_of(local.at("mask").select(3, 0)), item["rows"][rank].get<Ints>());
    EXPECT_EQ(values_of(local.at("tokens")), Layout(LayoutKind::zigzag, 2, batch.packing).indices(rank));
    EXPECT_TRUE(local.at("placeholder").is_same(batch.at("placeholder")));
  }
}

TEST(Layout, ATensorOfAnotherLengthIsRefused) {
  EXPECT_THROW(shard(at::ones({7}), 0, Layout::of_documents(LayoutKind::zigzag, 2, {7}), 0), c10::Error);
}

RC_GTEST_PROP(Layout, ShardingHasAnExactInverse, ()) {
  const Layout layout = draw_layout();
  const Packing& packing = layout.packing();
  const auto dim = draw<int64_t>(0, 2);
  Ints shape{draw<int64_t>(1, 3), draw<int64_t>(1, 3), draw_from<int64_t>({1, 17})};
  shape[dim] = packing.tokens();
  const at::Tensor tokens = at::arange(c10::multiply_integers(shape))
                                .view(shape)
                                .to(draw_from<at::ScalarType>({at::kLong, at::kBFloat16, at::kFloat}));
  at::Tensor padded = pad(tokens, dim, packing, -1);
  if (draw(0, 1) == 1) padded = padded.mT().contiguous().mT();

  Tensors shards;
  for (int rank = 0; rank < layout.cp(); ++rank) {
    shards.push_back(shard(padded, dim, layout, rank));
    RC_ASSERT(shards.back().equal(padded.index_select(dim, index_tensor(layout.indices(rank)))));
    for (const Chunk& chunk : layout.chunks(rank)) {
      RC_ASSERT((shards.back().narrow(dim, chunk.offset, chunk.tokens) >= 0).all().item<bool>());
      RC_ASSERT((shards.back().narrow(dim, chunk.offset + chunk.tokens, chunk.slots - chunk.tokens) < 0)
                    .all()
                    .item<bool>());
    }
  }
  RC_ASSERT(trim(unshard(shards, dim, layout), dim, packing).equal(tokens));
}

RC_GTEST_PROP(Layout, RegroupingPutsTokensInOrderAndBack, ()) {
  const Layout layout = draw_layout();
  const auto features = draw<int64_t>(1, 9);
  const at::Tensor whole = at::arange(layout.packing().slots() * features).view({-1, features});
  on_ranks(layout.cp(), [&](const Rank& rank) {
    const Regrouping regrouping(layout, rank.world);
    const std::vector<Range> shares = regrouping.even_shares(features);
    const at::Tensor local = shard(whole, 0, layout, rank.world.rank());
    const at::Tensor regrouped = regrouping.gather_tokens(local, {0, 1}, shares);
    EXPECT_TRUE(regrouped.equal(narrow(whole, 1, shares[rank.world.rank()])));
    EXPECT_TRUE(regrouping.gather_features(regrouped, {0, 1}, shares).equal(local));
  });
}

TEST(Layout, HeadsThatDoNotDivideKeepTheirGroups) {
  const HeadMap map = map_heads(28, 7, 2, 1);
  EXPECT_THAT(map.heads, ElementsAre(Range{0, 14}, Range{14, 14}));
  EXPECT_THAT(map.groups, ElementsAre(Range{0, 4}, Range{3, 4}));
  EXPECT_THAT(map.group_of_head, ElementsAre(0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3));
  EXPECT_TRUE(map_heads(32, 8, 4, 1).group_of_head.empty());
}

}  // namespace
}  // namespace cplab
