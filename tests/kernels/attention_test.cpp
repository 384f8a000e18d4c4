#include "kernels/attention/attention.hpp"

#include <set>

#include "kernels/attention/rope.hpp"
#include "step/random.hpp"
#include "step/reference/operators.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

RC_GTEST_PROP(Attention, TheRingsBlocksCoverEachVisiblePairOnce, ()) {
  const Layout layout =
      Layout::of_documents(static_cast<LayoutKind>(draw(0, 2)), draw(1, 8), draw_awkward_lengths(70));
  const Mask mask{static_cast<MaskKind>(draw(0, 2)), draw<int64_t>(1, 30)};
  const Packing& packing = layout.packing();

  std::map<std::pair<int64_t, int64_t>, int> expected;
  double pairs = 0;
  for (int64_t document = 0; document < packing.documents(); ++document) {
    const int64_t start = packing.cu_seqlens_padded[document];
    pairs += visible_pairs(mask, packing.tokens_of(document));
    for (int64_t i = 0; i < packing.tokens_of(document); ++i) {
      for (int64_t j = 0; j < packing.tokens_of(document); ++j) {
        if (mask.kind == MaskKind::full || (j <= i && (mask.kind == MaskKind::causal || i - j < mask.window)))
          expected[{start + i, start + j}] = 1;
      }
    }
  }

  std::map<std::pair<int64_t, int64_t>, int> covered;
  for (int rank = 0; rank < layout.cp(); ++rank) {
    const Ints queries = layout.indices(rank);
    for (const RingStep& step : ring_schedule(layout, mask, rank)) {
      const Ints keys = layout.indices((rank - step.hop + layout.cp()) % layout.cp());
      for (const Block& block : step.blocks) {
        for (int64_t i = 0; i < block.queries.count; ++i) {
          const int64_t first = std::max<int64_t>(0, i - block.band.farthest);
          const int64_t last = std::min(block.keys.count - 1, i - block.band.nearest);
          RC_ASSERT(first <= last);  // The kernel gives a row with no key an LSE of 0.
          for (int64_t j = first; j <= last; ++j)
            ++covered[{queries[block.queries.begin + i], keys[block.keys.begin + j]}];
        }
      }
    }
  }
  RC_ASSERT(covered == expected);
  RC_ASSERT(pairs == static_cast<double>(expected.size()));
}

using Pairs = std::multiset<std::pair<int64_t, int64_t>>;

void add_pairs(Pairs& pairs, const Block& block) {
  for (int64_t i = 0; i < block.queries.count; ++i) {
    for (int64_t j = 0; j < block.keys.count; ++j) {
      if (i - j >= block.band.nearest && i - j <= block.band.farthest)
        pairs.insert({block.queries.begin + i, block.keys.begin + j});
    }
  }
}

RC_GTEST_PROP(Attention, BundlesCoverTheSamePairsAsTheirBlocks, ()) {
  const Layout layout =
      Layout::of_documents(static_cast<LayoutKind>(draw(0, 2)), draw(1, 4), draw_awkward_lengths(70));
  const Mask mask{static_cast<MaskKind>(draw(0, 2)), draw<int64_t>(1, 30)};
  const std::vector<Block> blocks =
      blocks_between(layout, mask, draw(0, layout.cp() - 1), draw(0, layout.cp() - 1));
  Pairs expected;
  for (const Block& block : blocks) add_pairs(expected, block);
  Pairs covered;
  for (const Bundle& bundle : bundles_of(blocks, static_cast<AttentionKernel>(draw(0, 3)))) {
    for (const Block& block : bundle.blocks) {
      add_pairs(covered, block);
      if (bundle.kernel != AttentionKernel::flash) continue;
      RC_ASSERT(block.band == Band{} || block.queries.count <= block.keys.count);
      RC_ASSERT(flash_window(block).left.value_or(0) >= 0 && flash_window(block).right.value_or(0) >= 0);
    }
  }
  RC_ASSERT(covered == expected);
}

TEST(Attention, OnAGpuAPackTakesOneCallForEachStep) {
  const Layout layout = Layout::of_documents(LayoutKind::zigzag, 4, {800, 64, 1600, 160});
  for (const RingStep& step : ring_schedule(layout, {}, 1)) {
    EXPECT_EQ(bundles_of(step.blocks, AttentionKernel::flash).size(), 1);
    EXPECT_EQ(bundles_of(step.blocks, AttentionKernel::efficient).size(), 1);
    EXPECT_EQ(bundles_of(step.blocks, AttentionKernel::cudnn).size(), 4);
  }
  Ints uneven(64, 20);
  uneven.front() = 16'384;
  const auto bundles =
      bundles_of(blocks_between(Layout::of_documents(LayoutKind::zigzag, 1, uneven), {}, 0, 0),
                 AttentionKernel::efficient);
  EXPECT_THAT(bundles, testing::SizeIs(2));
  EXPECT_EQ(bundles.front().blocks.size(), 4) << "each is padded to the longest";
  const Layout crowded = Layout::of_documents(LayoutKind::zigzag, 1, Ints(70'000, 2));
  EXPECT_EQ(bundles_of(blocks_between(crowded, {}, 0, 0), AttentionKernel::flash).size(), 3);
}

TEST(Attention, AKernelThatCannotTakeTheInputSaysWhy) {
  using enum AttentionKernel;
  EXPECT_EQ(resolve_kernel(automatic, {true, true, 128}), flash);
  EXPECT_EQ(resolve_kernel(automatic, {true, false, 128}), efficient);
  EXPECT_EQ(resolve_kernel(automatic, {true, true, 512}), efficient);
  EXPECT_THAT(kernel_skip_reason(flash, {true, false, 128}).value(), HasSubstr("only bfloat16 and float16"));
  EXPECT_THAT(kernel_skip_reason(cudnn, {true, true, 256}).value(), HasSubstr("at most 128"));
  EXPECT_THAT(kernel_skip_reason(cudnn, {true, true, 64, true}).value(), HasSubstr("no window"));
  EXPECT_THAT(kernel_skip_reason(efficient, {false, true, 64}).value(), HasSubstr("--device cuda"));
}

TEST(Attention, ACausalZigzagStepIsOneBlock) {
  const auto steps = ring_schedule(Layout::of_documents(LayoutKind::zigzag, 3, {60}), {}, 1);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_THAT(steps[0].blocks, ElementsAre(Block{{0, 20}, {0, 20}, {.nearest = 0}}));
  EXPECT_THAT(steps[1].blocks, ElementsAre(Block{{0, 20}, {0, 10}}));   // From a lower rank.
  EXPECT_THAT(steps[2].blocks, ElementsAre(Block{{10, 10}, {0, 20}}));  // From a higher one.
}

TEST(Attention, AWindowSkipsTheHopsThatItCannotReach) {
  const auto hops = [](LayoutKind kind, int64_t window) {
    std::vector<int> all;
    for (const RingStep& step :
         ring_schedule(Layout::of_documents(kind, 8, {1600}), {MaskKind::window, window}, 3))
      all.push_back(step.hop);
    return all;
  };
  EXPECT_THAT(hops(LayoutKind::zigzag, 101), ElementsAre(0, 1, 7));
  EXPECT_THAT(hops(LayoutKind::contiguous, 202), ElementsAre(0, 1, 2));
  EXPECT_THAT(hops(LayoutKind::striped, 3), ElementsAre(0, 1, 2));
}

TEST(Attention, TheMergeTakesHugeAndEmptyRows) {
  constexpr float kNone = -INFINITY;
  const Partial running{at::ones({5, 1, 3}), at::tensor({1000.F, -1000.F, kNone, 2.F, kNone}).view({5, 1})};
  const Partial block{at::full({5, 1, 3}, 3.F), at::tensor({1000.F, 1000.F, 5.F, kNone, kNone}).view({5, 1})};
  block.out.slice(0, 3).fill_(NAN);
  merge_block(running, block);
  EXPECT_TRUE(running.out.equal(at::tensor({2.F, 3.F, 3.F, 1.F, 1.F}).view({5, 1, 1}).expand({5, 1, 3})));
  EXPECT_TRUE(running.lse.flatten().equal(at::tensor({1000 + std::log(2.F), 1000.F, 5.F, 2.F, kNone})));
  EXPECT_THROW(merge_block(running, {block.out, at::zeros({8, 1})}), c10::Error);
}

TEST(Attention, TheKernelIsGivenALastStrideOfOne) {
  Random random(1);
  const auto strided = [&] { return random.normal({8, 40, 2}).permute({1, 2, 0}); };
  const Qkv inputs{strided(), strided(), strided()};
  const at::Tensor expected = reference::attention(
      {inputs.q.to(at::kDouble), inputs.k.to(at::kDouble), inputs.v.to(at::kDouble)}, {});
  EXPECT_LT(distance(flash_forward(inputs, {.blocks = {{{0, 40}, {0, 40}, Mask{}.band()}}}).out, expected),
            1e-5);
}

TEST(Attention, RopeIsExactAtAMillionTokens) {
  const at::Tensor turned =
      Rope(index_tensor({1'000'003}), 4, 10'000)(at::tensor({1.F, 1.F, 0.F, 0.F}).view({1, 1, 4}));
  const at::Tensor angles = at::tensor({1'000'003.0, 10'000.03}, at::kDouble);
  EXPECT_LT(distance(turned.flatten(), at::cat({angles.cos(), angles.sin()})), 1e-7);
}

TEST(Attention, TheRingSendsTheNextKeysBeforeItComputes) {
  const Layout layout = Layout::of_documents(LayoutKind::zigzag, 4, {64});
  on_ranks(4, [&](const Rank& rank) {
    std::vector<size_t> transfers_started;
    const BlockKernels kernels{.forward = [&](const Qkv& inputs, const Bundle& bundle) {
      transfers_started.push_back(rank.log->calls.size());
      return flash_forward(inputs, bundle);
    }};
    const at::Tensor x = at::ones({16, 1, 4});
    attention({x, x, x}, plan_attention({}, layout, rank.world.rank()), layout, rank.world, kernels);
    EXPECT_THAT(transfers_started, ElementsAre(1, 2, 3, 3));
  });
}

}  // namespace
}  // namespace cplab
