#include "runtime/memory.hpp"

#include <c10/util/ScopeExit.h>
#include <sys/resource.h>

#include <mutex>
#include <set>
#include <thread>

#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

at::Tensor bytes(int64_t count) {
  return at::empty({count}, at::kByte);
}

TEST(Memory, EachRankHasItsOwnPeak) {
  const auto outcomes = on_ranks(3, [](const Rank& rank) {
    const at::Tensor kept = bytes(1000);
    bytes(int64_t{100'000} * (rank.world.rank() + 1));
    bytes(50'000);
    const Unmetered unmetered;
    bytes(1'000'000);
    EXPECT_EQ(rank.memory->live_bytes(), 1000);
  });
  for (int rank = 0; rank < 3; ++rank) EXPECT_EQ(outcomes[rank].peak_bytes, 1000 + 100'000 * (rank + 1));
}

TEST(Memory, ATensorPastAUlimitNamesIt) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_DATA, &before), 0);
  const auto restore = c10::make_scope_exit([&] { setrlimit(RLIMIT_DATA, &before); });
  release_cached_memory();
  const std::string status = read_text("/proc/self/status");
  const rlim_t used = 1024 * std::stoull(status.substr(status.find("VmData:") + 7));
  const rlimit tight{used + (32 << 20), before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_DATA, &tight), 0);
  EXPECT_THAT([] { bytes(128 << 20); }, testing::ThrowsMessage<MachineError>(HasSubstr("by ulimit -d.")));
  EXPECT_THAT(message_of(std::bad_alloc()), HasSubstr("by ulimit -d."));
}

TEST(Memory, ATensorIsRefundedToItsOwnerWhoeverFreesIt) {
  at::Tensor survivor;
  std::shared_ptr<MemoryMeter> meter;
  on_ranks(1, [&](const Rank& rank) {
    survivor = bytes(4096);
    meter = rank.memory;
  });
  EXPECT_EQ(meter->live_bytes(), 4096);
  survivor.reset();
  EXPECT_EQ(meter->live_bytes(), 0);
}

TEST(Memory, ABudgetStopsOnlyTheRankThatPassesIt) {
  const auto outcomes = spawn(2, {.memory_budget = 1 << 20}, [](const Rank& rank) {
    bytes((1 << 20) + rank.world.rank());
    rank.world.barrier();
  });
  EXPECT_EQ(outcomes[0].status, RankStatus::hang);
  EXPECT_EQ(root_cause(outcomes).rank, 1);
  EXPECT_EQ(root_cause(outcomes).status, RankStatus::over_budget);
  EXPECT_THAT(outcomes[1].message, HasSubstr("budget of 1.00 MiB"));
}

TEST(Memory, ABudgetHoldsInTheBackwardPass) {
  const auto outcomes = spawn(1, {.memory_budget = 6000}, [](const Rank& /*rank*/) {
    at::ones({1000}).requires_grad_().sum().backward();
  });
  EXPECT_EQ(outcomes[0].status, RankStatus::over_budget) << outcomes[0].message;
}

TEST(Memory, WorkerThreadsChargeTheirRank) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  Tensors kept(2);
  const auto outcomes = on_ranks(1,
                                 [&](const Rank& /*rank*/) {
                                   parallel_for(2, 1, [&](Range share) {
                                     kept[share.begin] = bytes(5000);
                                     const std::scoped_lock lock(mutex);
                                     threads.insert(std::this_thread::get_id());
                                   });
                                 },
                                 {.threads_per_rank = 2});
  EXPECT_EQ(threads.size(), 2);
  EXPECT_EQ(outcomes[0].peak_bytes, 10'000);
}

TEST(Memory, AFreedBlockIsReusedWithItsPagesInPlace) {
  at::full({1 << 20}, 7, at::kByte);
  EXPECT_EQ(bytes((1 << 20) + 100)[12345].item<int>(), 7);
  release_cached_memory();
  EXPECT_EQ(bytes(1 << 20)[12345].item<int>(), 0);
}

TEST(Memory, MoreThanTheMachineHasIsItsFailureAndNotAFinding) {
  EXPECT_THROW(spawn(1, {}, [](const Rank& /*rank*/) { bytes(int64_t{1} << 46); }), MachineError);
}

}  // namespace
}  // namespace cplab
