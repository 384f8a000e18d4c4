#include <latch>

#include "tests/helpers.hpp"

namespace cplab {
namespace {

at::Tensor filled(int64_t count, int64_t value) {
  return at::full({count}, value, at::kFloat);
}

void check_collectives(const Group& group, int64_t count) {
  const int64_t size = group.size();
  const int own = group.rank();
  const at::Tensor ranks = at::arange(size, at::kFloat).unsqueeze(1).expand({size, count});

  const at::Tensor gathered = at::empty({size, count});
  const at::Tensor scattered = at::empty({count});
  const at::Tensor sum = filled(count, own);
  const at::Tensor largest = filled(count, own);
  // All four are in flight at once, and are waited for out of order.
  std::array works{group.all_gather(gathered, filled(count, own)),
                   group.reduce_scatter(scattered, (ranks + own).contiguous()), group.all_reduce(sum),
                   group.all_reduce_max(largest)};
  for (size_t i = works.size(); i-- > 0;) works[i].wait();
  EXPECT_TRUE(gathered.equal(ranks));
  EXPECT_TRUE(scattered.equal(filled(count, size * own + size * (size - 1) / 2)));
  EXPECT_TRUE(sum.equal(filled(count, size * (size - 1) / 2)));
  EXPECT_TRUE(largest.equal(filled(count, size - 1)));

  Tensors sent;
  Tensors received;
  for (int peer = 0; peer < size; ++peer) {
    sent.push_back(filled(count * peer, 10 * own + peer));
    received.push_back(at::empty({count * own}));
  }
  group.all_to_all(received, sent).wait();
  for (int peer = 0; peer < size; ++peer)
    EXPECT_TRUE(received[peer].equal(filled(count * own, 10 * peer + own)));

  const int ahead = (own + 1) % group.size();
  const int behind = (own + group.size() - 1) % group.size();
  const Tensors inbox{at::empty({count}), at::empty({count})};
  group
      .exchange({{ahead, filled(count, own)}, {ahead, filled(count, -own)}},
                {{behind, inbox[0]}, {behind, inbox[1]}})
      .wait();
  EXPECT_TRUE(inbox[0].equal(filled(count, behind)));
  EXPECT_TRUE(inbox[1].equal(filled(count, -behind)));
}

TEST(Transport, EveryOperationDeliversAtEverySize) {
  for (const int size : {1, 2, 4, 7}) {
    for (const int64_t count : {0, 1, 1001})
      on_ranks(size, [&](const Rank& rank) { check_collectives(rank.world, count); });
  }
}

TEST(Transport, SubgroupsDoNotHearEachOther) {
  on_ranks(6, [](const Rank& rank) {
    const int own = rank.world.rank();
    check_collectives(rank.world.subgroup("column", {own % 2, own % 2 + 2, own % 2 + 4}), 3 + own % 2);
    check_collectives(rank.world.subgroup("row", {own / 2 * 2, own / 2 * 2 + 1}), 2);
  });
}

TEST(Transport, CallsAreLoggedWithShapeAndBytes) {
  const auto outcomes = on_ranks(4, [](const Rank& rank) {
    rank.world.all_gather(at::empty({4, 2, 3}), at::ones({2, 3})).wait();
    rank.world.all_to_all(at::empty({4, 5}).unbind(), at::ones({4, 5}).unbind()).wait();
  });
  const CallLog& log = outcomes[2].log;
  ASSERT_EQ(log.calls.size(), 2);
  EXPECT_EQ(log.calls[0].describe(), "all_gather [2, 3] on world");
  EXPECT_EQ(log.sent_bytes(), 3 * 24 + 3 * 20);
}

TEST(Transport, AWaitingRankDeliversForOneThatIsStillComputing) {
  std::latch delivered(1);
  on_ranks(2, [&](const Rank& rank) {
    const int own = rank.world.rank();
    const at::Tensor inbox = filled(4, -1);
    Work work = rank.world.exchange({{1 - own, filled(4, own)}}, {{1 - own, inbox}});
    if (own == 0) {
      work.wait();
      delivered.count_down();
    }
    delivered.wait();
    EXPECT_TRUE(inbox.equal(filled(4, 1 - own)));
    work.wait();
  });
}

/// With a timeout of an hour, so that only seeing the deadlock ends the test.
void expect_deadlock(const std::function<void(const Group&)>& body, const std::string& waiting_in) {
  const auto outcomes = launch(2, {.timeout_seconds = 3600}, [&](const Rank& rank) { body(rank.world); });
  EXPECT_EQ(root_cause(outcomes).status, RankStatus::hang);
  EXPECT_THAT(outcomes[0].message, AllOf(HasSubstr(waiting_in), HasSubstr("no rank can go on")));
}

TEST(Transport, SendsAreNotBuffered) {
  expect_deadlock([](const Group& group) { group.exchange({{1 - group.rank(), filled(1, 0)}}, {}).wait(); },
                  "exchange [1]");
}

TEST(Transport, RanksThatDisagreeHang) {
  expect_deadlock([](const Group& group) { group.all_reduce(filled(1 + group.rank(), 0)).wait(); },
                  "all_reduce [1]");
  expect_deadlock(
      [](const Group& group) {
        group.all_reduce(filled(1, 0).to(group.rank() == 0 ? at::kFloat : at::kInt)).wait();
      },
      "all_reduce");
  expect_deadlock(
      [](const Group& group) {
        (group.rank() == 0 ? group.all_reduce(filled(1, 0)) : group.all_reduce_max(filled(1, 0))).wait();
      },
      "all_reduce");
  expect_deadlock(
      [](const Group& group) {
        group.exchange({{1 - group.rank(), filled(2, 0)}}, {{1 - group.rank(), filled(3, 0)}}).wait();
      },
      "exchange");
  expect_deadlock(
      [](const Group& group) { group.subgroup(group.rank() == 0 ? "cp" : "dp", {0, 1}).barrier(); }, "on cp");
  expect_deadlock(
      [](const Group& group) {
        if (group.rank() == 0) group.barrier();
      },
      "all_reduce");
}

TEST(Transport, CallsAreMatchedInOrder) {
  expect_deadlock(
      [](const Group& group) {
        Work early = group.rank() == 0 ? group.all_reduce(filled(1, 0)) : Work();
        group.exchange({{1 - group.rank(), filled(1, 0)}}, {{1 - group.rank(), filled(1, 0)}}).wait();
        (group.rank() == 0 ? std::move(early) : group.all_reduce(filled(1, 0))).wait();
      },
      "exchange");
}

TEST(Transport, ARankThatThrowsLeavesNobodyWaitingAndEveryErrorIsKept) {
  const auto outcomes = launch(5, {.timeout_seconds = 3600}, [](const Rank& rank) {
    rank.world.barrier();
    if (rank.world.rank() == 2) at::ones({10}).view({4, 2});
    if (rank.world.rank() == 4) throw std::runtime_error("another reason");
    rank.world.barrier();
  });
  EXPECT_EQ(root_cause(outcomes).rank, 2);
  EXPECT_EQ(outcomes[2].message, "shape '[4, 2]' is invalid for input of size 10");
  EXPECT_EQ(outcomes[4].message, "another reason");
  for (const int rank : {0, 1, 3}) EXPECT_EQ(outcomes[rank].status, RankStatus::hang);
}

TEST(Transport, AWaitForABusyRankEndsAtItsDeadlineAndIsNoFinding) {
  std::latch given_up(1);
  const auto body = [&](const Rank& rank) {
    if (rank.world.rank() == 1) return given_up.wait();
    const std::shared_ptr<void> on_exit(nullptr, [&](void* /*unused*/) { given_up.count_down(); });
    rank.world.barrier();
  };
  EXPECT_THAT([&] { launch(2, {.timeout_seconds = 0.05}, body); },
              testing::ThrowsMessage<MachineError>(HasSubstr("rank 0 waited 0.05 s in all_reduce")));
}

TEST(Transport, TheLimitOfRanksRunsAndOneMoreIsRefused) {
  on_ranks(1024, [](const Rank& rank) {
    const at::Tensor count = filled(1, 1);
    rank.world.all_reduce(count).wait();
    EXPECT_EQ(count.item<float>(), 1024);
  });
  EXPECT_THAT(refusal([] { launch(1025, {}, nullptr); }), HasSubstr("limit of 1,024"));
}

}  // namespace
}  // namespace cplab
