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
  EXPECT_THAT([&] { spawn(2, {.timeout_seconds = 0.05}, body); },
              testing::ThrowsMessage<MachineError>(HasSubstr("rank 0 waited 0.05 s in barrier")));
}

TEST(Threads, ADeadlockTellsEachRankWhatItsPeerDidInstead) {
  const auto outcomes = spawn(5, {}, [](const Rank& rank) {
    const int own = rank.world.rank();
    rank.world.barrier();
    if (own < 2) rank.world.subgroup("pair", {0, 1}).all_reduce(filled(rank, 1 + own, 0)).wait();
    if (own == 2) rank.world.exchange({}, {{1, filled(rank, 3, 0)}}).wait();
    if (own == 3) rank.world.subgroup("last", {3, 4}).barrier();
  });
  const auto told = [&](int rank) {
    const Stall& stall = outcomes[rank].stall.value();
    return std::tuple(stall.number, stall.peer, stall.because, stall.peer_call);
  };
  using testing::FieldsAre;
  EXPECT_THAT(told(0), FieldsAre(2, 1, Stall::Peer::disagrees, "all_reduce [2] on pair"));
  EXPECT_THAT(told(1), FieldsAre(2, 0, Stall::Peer::disagrees, "all_reduce [1] on pair"));
  EXPECT_THAT(told(2), FieldsAre(2, 1, Stall::Peer::is_elsewhere, "all_reduce [2] on pair"));
  EXPECT_THAT(told(3), FieldsAre(2, 4, Stall::Peer::ended, ""));
}

TEST(Threads, TheLimitOfRanksRunsAndOneMoreIsRefused) {
  on_ranks(1024, [](const Rank& rank) {
    const at::Tensor count = filled(rank, 1, 1);
    rank.world.all_reduce(count).wait();
    EXPECT_EQ(count.item<float>(), 1024);
  });
  EXPECT_THAT(refusal([] { spawn(1025, {}, nullptr); }), HasSubstr("limit of 1,024"));
}

}  // namespace
}  // namespace cplab
