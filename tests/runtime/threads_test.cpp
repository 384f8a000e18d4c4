#include <latch>

#include "tests/runtime/collectives.hpp"

namespace cplab {
namespace {

TEST(Threads, AWaitingRankDeliversForOneThatIsStillComputing) {
  std::latch delivered(1);
  on_ranks(2, [&](const Rank& rank) {
    const int own = rank.world.rank();
    const at::Tensor inbox = filled(rank, 4, -1);
    Work work = rank.world.exchange({{1 - own, filled(rank, 4, own)}}, {{1 - own, inbox}});
    if (own == 0) {
      work.wait();
      delivered.count_down();
    }
    delivered.wait();
    EXPECT_TRUE(inbox.equal(filled(rank, 4, 1 - own)));
    work.wait();
  });
}

TEST(Threads, AWaitForABusyRankEndsAtItsDeadlineAndIsNoFinding) {
  std::latch given_up(1);
  const auto body = [&](const Rank& rank) {
    if (rank.world.rank() == 1) return given_up.wait();
    const std::shared_ptr<void> on_exit(nullptr, [&](void* /*unused*/) { given_up.count_down(); });
    rank.world.barrier();
  };
  EXPECT_THAT([&] { launch(2, {.timeout_seconds = 0.05}, body); },
              testing::ThrowsMessage<MachineError>(HasSubstr("rank 0 waited 0.05 s in barrier")));
}

TEST(Threads, TheLimitOfRanksRunsAndOneMoreIsRefused) {
  on_ranks(1024, [](const Rank& rank) {
    const at::Tensor count = filled(rank, 1, 1);
    rank.world.all_reduce(count).wait();
    EXPECT_EQ(count.item<float>(), 1024);
  });
  EXPECT_THAT(refusal([] { launch(1025, {}, nullptr); }), HasSubstr("limit of 1,024"));
}

}  // namespace
}  // namespace cplab
