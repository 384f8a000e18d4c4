// Which process group carries each exchange. tests/cli/test_processes.py runs these on four processes, with
// the stand-in for ProcessGroupNCCL.
#include "bench/timing.hpp"
#include "tests/bench/rows.hpp"
#include "tests/runtime/collectives.hpp"
#include "tests/runtime/store_group.hpp"

namespace cplab {
namespace {

using Groups = std::set<std::vector<int>>;

int own_process() {
  return transport_under_test.cluster->rank();
}

GroupUse group_use_of(const std::function<void()>& action) {
  group_use = {};
  action();
  return group_use;
}

int64_t most_bytes_sent(const bench::CheckedStep& checked) {
  EXPECT_EQ(checked.failure, std::nullopt);
  int64_t most = 0;
  for (const RankOutcome& rank : checked.ranks) most = std::max(most, rank.log.sent_bytes());
  return most;
}

/// Checks a row, and returns the groups on which this process exchanges in a timed step of it.
Groups groups_of_timed_step(const bench::Row& row) {
  SpawnOptions options = transport_under_test;
  options.copies_with_tp = row.tp;
  const auto workload = row.op->workloads(0, /*solo=*/false)(row);
  EXPECT_EQ(most_bytes_sent(workload->run_checked_step(options)), most_bytes_sent(run_checked_step(row)));
  const GroupUse use = group_use_of(
      [&] { on_ranks(row.cp, [&](const Rank& rank) { workload->step(rank); }, bench::for_timing(options)); });
  EXPECT_EQ(use.made, Groups{}) << row.name();
  EXPECT_EQ(use.new_paths, 0) << row.name();
  return use.exchanged_on;
}

std::vector<int> neighbouring_pair() {
  return {own_process() / 2 * 2, own_process() / 2 * 2 + 1};
}

std::vector<int> spaced_pair() {
  return {own_process() % 2, own_process() % 2 + 2};
}

// This comes first, while no pair has a communicator yet.
TEST(DISABLED_Communicators, EachLevelOfHierarchicalAttentionHasItsOwn) {
  bench::Row row = row_of(bench::operators::attention(), bench::Strategy::hierarchical, 4, {64});
  row.shape.inner_cp = 2;
  EXPECT_EQ(groups_of_timed_step(row), (Groups{neighbouring_pair(), spaced_pair()}));
}

TEST(DISABLED_Communicators, EachCopyOfACpGroupHasItsOwn) {
  using bench::Strategy;
  for (const auto& [op, strategy] : {std::pair(bench::operators::attention(), Strategy::ring),
                                     std::pair(bench::operators::attention(), Strategy::all_to_all),
                                     std::pair(bench::operators::hyena_short(), Strategy::halo)}) {
    bench::Row row = row_of(op, strategy, 2, {64});
    EXPECT_EQ(groups_of_timed_step(row), Groups{neighbouring_pair()}) << row.name();
    row.tp = 2;
    EXPECT_EQ(groups_of_timed_step(row), Groups{spaced_pair()}) << row.name();
  }
}

TEST(DISABLED_Communicators, PipelineSendsAndRingHopsHaveTheirOwn) {
  const Json keys{{"model", "llama-tiny"}, {"cp", 2}, {"pp", 2}, {"lengths", {16}}};
  const auto step = [&] { EXPECT_EQ(trial_of(keys, {}, transport_under_test).outcome, Outcome::pass); };
  step();
  EXPECT_EQ(group_use_of(step).exchanged_on, (Groups{neighbouring_pair(), spaced_pair()}));
}

TEST(DISABLED_Communicators, AWorldHasItsOwnFromItsFirstExchangeEvenIfAMemberMakesNone) {
  const GroupUse use = group_use_of([] {
    on_ranks(
        3,
        [](const Rank& rank) {
          const int own = rank.world.rank();
          if (own < 2)
            rank.world.exchange({{1 - own, filled(rank, 1, 0)}}, {{1 - own, filled(rank, 1, 0)}}).wait();
        },
        transport_under_test);
  });
  EXPECT_EQ(use.made, (own_process() < 3 ? Groups{{0, 1, 2}} : Groups{}));
  EXPECT_EQ(use.exchanged_on, own_process() < 2 ? use.made : Groups{});
}

/// The processes meet these groups in different orders. In each, the first member sends to the second, and
/// the third does nothing.
const Groups kOverlapping{{3, 2, 1}, {2, 1, 0}, {1, 0, 3}, {0, 3, 2}};

void send_in_overlapping_groups(const Rank& rank) {
  const int own = rank.world.rank();
  const auto send = [&] {
    const Group group = rank.world.subgroup("trio", {own, (own + 3) % 4, (own + 2) % 4});
    group.exchange({{1, filled(rank, 5, own)}}, {}).wait();
  };
  const at::Tensor inbox = filled(rank, 5, -1);
  if (own % 2 == 0) send();
  rank.world.subgroup("trio", {(own + 1) % 4, own, (own + 3) % 4}).exchange({}, {{0, inbox}}).wait();
  if (own % 2 == 1) send();
  EXPECT_TRUE(inbox.equal(filled(rank, 5, (own + 1) % 4)));
}

TEST(DISABLED_Communicators, OverlappingGroupsGetTheirsAfterARunThatNoRankFailed) {
  const GroupUse failed = group_use_of([] {
    const auto outcomes = spawn(4, transport_under_test, [](const Rank& rank) {
      if (rank.world.rank() == 1) throw std::runtime_error("before any call");
      send_in_overlapping_groups(rank);
    });
    EXPECT_EQ(root_cause(outcomes).message, "before any call");
  });
  EXPECT_EQ(failed.made, Groups{});

  const auto groups_where = [](const auto& is_wanted) {
    Groups groups;
    std::ranges::copy_if(kOverlapping, std::inserter(groups, groups.end()), is_wanted);
    return groups;
  };
  const auto run = [] { on_ranks(4, send_in_overlapping_groups, transport_under_test); };
  const int own = own_process();
  EXPECT_EQ(group_use_of(run).made,
            groups_where([&](const auto& group) { return std::ranges::count(group, own) > 0; }));
  const GroupUse again = group_use_of(run);
  EXPECT_EQ(again.exchanged_on,
            groups_where([&](const auto& group) { return group[0] == own || group[1] == own; }));
  EXPECT_EQ(again.made, Groups{});
  EXPECT_EQ(again.new_paths, 0);
}

}  // namespace
}  // namespace cplab
