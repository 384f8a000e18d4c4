// What every transport must do. Under a launcher, `cplab_tests --transport=NAME` runs these on its processes.
#include <csignal>
#include <thread>

#include "runtime/parts.hpp"
#include "runtime/placement.hpp"
#include "tests/runtime/broken_link.hpp"
#include "tests/runtime/collectives.hpp"

namespace cplab {
namespace {

using Body = std::function<void(const Rank&)>;

bool fits(int ranks) {
  return !placement_skip_reason(ranks, transport_under_test);
}

std::vector<RankOutcome> run(int ranks, const Body& body) {
  return on_ranks(ranks, body, transport_under_test);
}

/// With a timeout of an hour under threads, so that only seeing the deadlock ends the test.
std::vector<RankOutcome> run_failing(int ranks, const Body& body) {
  SpawnOptions options = transport_under_test;
  options.timeout_seconds = 3600;
  auto outcomes = spawn(ranks, options, body);
  run(ranks, [](const Rank& rank) { check_collectives(rank, rank.world, 5); });  // Nothing is spoilt.
  return outcomes;
}

void expect_deadlock(const std::function<void(const Rank&, const Group&)>& body,
                     const std::string& waiting_in) {
  const auto outcomes = run_failing(2, [&](const Rank& rank) { body(rank, rank.world); });
  EXPECT_EQ(root_cause(outcomes).status, RankStatus::hang);
  EXPECT_EQ(outcomes[0].stall.value().peer, 1);
  EXPECT_THAT(outcomes[0].message, HasSubstr("waiting in " + waiting_in));
}

TEST(Conformance, EveryOperationDeliversAtEverySize) {
  for (const int size : {1, 2, 3, 4, 7}) {
    for (const int64_t count : {0, 1, 1001, 100'000}) {
      if (fits(size)) run(size, [&](const Rank& rank) { check_collectives(rank, rank.world, count); });
    }
  }
}

TEST(Conformance, EveryDtypeTravelsAndAdds) {
  for (const at::ScalarType dtype : {at::kDouble, at::kBFloat16, at::kHalf, at::kLong, at::kInt})
    run(fits(3) ? 3 : 1, [&](const Rank& rank) { check_collectives(rank, rank.world, 33, dtype); });
}

TEST(Conformance, ARehearsedLaunchDeliversOnEveryCopy) {
  SpawnOptions options = transport_under_test;
  options.prechecked = true;
  options.copies_with_tp = 1;
  const int size = placement_skip_reason(2, options) ? 1 : 2;
  const auto outcomes = on_ranks(
      size,
      [](const Rank& rank) {
        rank.everyone.barrier();
        check_collectives(rank, rank.world, 1001);
      },
      options);
  EXPECT_EQ(outcomes.size(), options.cluster != nullptr ? options.cluster->size() : size);
}

TEST(Conformance, SubgroupsDoNotHearEachOther) {
  if (!fits(4)) GTEST_SKIP() << "needs 4 ranks";
  run(4, [](const Rank& rank) {
    const int own = rank.world.rank();
    check_collectives(rank, rank.world.subgroup("column", {own % 2, own % 2 + 2}), 3 + own % 2);
    check_collectives(rank, rank.world.subgroup("row", {own / 2 * 2 + 1, own / 2 * 2}), 2);
  });
}

TEST(Conformance, CallsAreLoggedWithShapeAndBytes) {
  if (!fits(4)) GTEST_SKIP() << "needs 4 ranks";
  const auto outcomes = run(4, [](const Rank& rank) {
    rank.world.all_gather(filled(rank, 24, 0).view({4, 2, 3}), filled(rank, 6, 1).view({2, 3})).wait();
    rank.world.all_to_all(filled(rank, 20, 0).split(5), filled(rank, 20, 1).split(5)).wait();
  });
  const CallLog& log = outcomes[2].log;
  ASSERT_EQ(log.calls.size(), 2);
  EXPECT_EQ(log.calls[0].describe(), "all_gather [2, 3] on world");
  EXPECT_EQ(log.sent_bytes(), 3 * 24 + 3 * 20);
}

TEST(Conformance, SendsAreNotBuffered) {
  if (!fits(2)) GTEST_SKIP() << "needs 2 ranks";
  expect_deadlock(
      [](const Rank& rank, const Group& group) {
        group.exchange({{1 - group.rank(), filled(rank, 1, 0)}}, {}).wait();
      },
      "exchange [1]");
}

TEST(Conformance, RanksThatDisagreeHang) {
  if (!fits(2)) GTEST_SKIP() << "needs 2 ranks";
  expect_deadlock([](const Rank& rank,
                     const Group& group) { group.all_reduce(filled(rank, 1 + group.rank(), 0)).wait(); },
                  "all_reduce [1]");
  expect_deadlock(
      [](const Rank& rank, const Group& group) {
        group.all_reduce(filled(rank, 1, 0, group.rank() == 0 ? at::kFloat : at::kInt)).wait();
      },
      "all_reduce");
  expect_deadlock(
      [](const Rank& rank, const Group& group) {
        (group.rank() == 0 ? group.all_reduce(filled(rank, 1, 0)) : group.all_reduce_max(filled(rank, 1, 0)))
            .wait();
      },
      "all_reduce");
  expect_deadlock(
      [](const Rank& rank, const Group& group) {
        group.exchange({{1 - group.rank(), filled(rank, 2, 0)}}, {{1 - group.rank(), filled(rank, 3, 0)}})
            .wait();
      },
      "exchange");
  expect_deadlock(
      [](const Rank& /*rank*/, const Group& group) {
        group.subgroup(group.rank() == 0 ? "cp" : "dp", {0, 1}).barrier();
      },
      "barrier on cp");
  expect_deadlock(
      [](const Rank& /*rank*/, const Group& group) {
        if (group.rank() == 0) group.barrier();
      },
      "barrier");
}

TEST(Conformance, CallsAreMatchedInOrder) {
  if (!fits(2)) GTEST_SKIP() << "needs 2 ranks";
  expect_deadlock(
      [](const Rank& rank, const Group& group) {
        Work early = group.rank() == 0 ? group.all_reduce(filled(rank, 1, 0)) : Work();
        group.exchange({{1 - group.rank(), filled(rank, 1, 0)}}, {{1 - group.rank(), filled(rank, 1, 0)}})
            .wait();
        (group.rank() == 0 ? std::move(early) : group.all_reduce(filled(rank, 1, 0))).wait();
      },
      "exchange");
}

TEST(Conformance, ARankThatThrowsLeavesNobodyWaitingAndEveryErrorIsKept) {
  if (!fits(4)) GTEST_SKIP() << "needs 4 ranks";
  const auto outcomes = run_failing(4, [](const Rank& rank) {
    rank.world.barrier();
    if (rank.world.rank() == 2) at::ones({10}).view({4, 2});
    if (rank.world.rank() == 3) throw std::runtime_error("another reason");
    rank.world.barrier();
  });
  EXPECT_EQ(root_cause(outcomes).rank, 2);
  EXPECT_EQ(outcomes[2].message, "shape '[4, 2]' is invalid for input of size 10");
  EXPECT_EQ(outcomes[3].message, "another reason");
  for (const int rank : {0, 1}) EXPECT_EQ(outcomes[rank].status, RankStatus::hang);
}

TEST(Conformance, ARankThatThrowsInARingLetsTheOthersGetAsFarAsTheyCan) {
  if (!fits(4)) GTEST_SKIP() << "needs 4 ranks";
  const auto outcomes = run_failing(4, [](const Rank& rank) {
    const int own = rank.world.rank();
    for (int step = 0; step < 4; ++step) {
      const at::Tensor inbox = filled(rank, 50'000, -1);
      Work work = rank.world.exchange({{(own + 1) % 4, filled(rank, 50'000, own)}}, {{(own + 3) % 4, inbox}});
      if (own == 0) throw std::runtime_error("with a transfer in flight");
      work.wait();
      EXPECT_TRUE(inbox.equal(filled(rank, 50'000, (own + 3) % 4)));
    }
  });
  std::vector<size_t> calls;
  for (const RankOutcome& outcome : outcomes) calls.push_back(outcome.log.calls.size());
  EXPECT_THAT(calls, ElementsAre(1, 2, 3, 2));
  EXPECT_EQ(root_cause(outcomes).message, "with a transfer in flight");
}

TEST(Conformance, WhatRanksFindComesTogetherAtAnySize) {
  const int size = fits(3) ? 3 : 1;
  Parts<at::Tensor> parts;
  run(size, [&](const Rank& rank) { parts.of(rank) = at::full({3 << 20}, rank.world.rank() + 1.F); });
  const double total = parts.conclude(transport_under_test, "a test", [](const Tensors& all) {
    return at::cat(all).sum(at::kDouble).item<double>();
  });
  EXPECT_EQ(total, (3 << 20) * size * (size + 1) / 2);
}

TEST(Conformance, AStepOfEachModelMatchesTheReference) {
  for (const std::string_view model : names_of(ModelKind{})) {
    const int cp = fits(4) ? 2 : 1;
    const Json keys{{"model", model},         {"cp", cp},       {"pp", cp},
                    {"lengths", {37, 1, 90}}, {"packed", true}, {"mixers", "local"}};
    const Trial trial = trial_of(keys, {}, transport_under_test);
    EXPECT_EQ(trial.outcome, Outcome::pass) << trial.message;
  }
}

// These end the job, or never end. tests/cli/test_failures.py starts them, and looks at how the job goes
// down.

TEST(DISABLED_Doomed, ThreeRanksEachWaitForTheNext) {
  run(3, [](const Rank& rank) {
    const int own = rank.world.rank();
    rank.world.exchange({}, {{(own + 1) % 3, filled(rank, 10 + own, 0)}}).wait();
  });
}

TEST(DISABLED_Doomed, RankTwoSendsItselfASignal) {
  run(4, [](const Rank& rank) {
    rank.world.barrier();
    if (rank.world.rank() == 2) {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      EXPECT_EQ(std::raise(std::stoi(std::getenv("CPLAB_SIGNAL"))), 0);
    }
    rank.world.all_reduce(filled(rank, 7, 0)).wait();
  });
}

/// Rank 2 stops, which neither the launcher nor a socket notices. Only then do the other ranks' library calls
/// begin to fail, so that error is the first news of the loss.
void lose_rank_two_and_break(BrokenLink link) {
  if (transport_under_test.cluster->rank() == 2) {
    EXPECT_EQ(std::raise(SIGSTOP), 0);
  }
  const std::string status = "/proc/" + std::string(trim(read_text("pid.2"))) + "/status";
  while (read_text(status).find("(stopped)") == std::string::npos)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  broken_link = link;
}

TEST(DISABLED_Doomed, TheMailboxReportsALostRankFirst) {
  run(4, [](const Rank& rank) {
    rank.world.barrier();
    lose_rank_two_and_break(BrokenLink::mailbox);
    rank.world.all_reduce(filled(rank, 7, 0)).wait();
  });
}

TEST(DISABLED_Doomed, TheWireReportsALostRankFirst) {
  run(4, [](const Rank& rank) {
    auto sum = rank.world.all_reduce(filled(rank, 7, 0));
    lose_rank_two_and_break(BrokenLink::wire);
    sum.wait();
  });
}

}  // namespace
}  // namespace cplab
