#include "runtime/processes/spawn.hpp"

#include <fmt/format.h>

#include "runtime/parts.hpp"
#include "runtime/placement.hpp"
#include "runtime/processes/connection.hpp"
#include "runtime/rank_thread.hpp"
#include "support/error.hpp"

namespace cplab {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallRecord, operation, group, shape, sent_bytes, received_bytes, hops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallLog, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stall, call, number, peer, because, peer_call)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankOutcome, rank, status, message, peak_bytes, seconds, log, stall)
}  // namespace cplab

namespace cplab::processes {

/// What a rank tells all processes when it has ended.
struct RankEnding {
  RankOutcome outcome;
  std::set<Route> detours;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Route, group, from, to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankEnding, outcome, detours)

std::vector<RankOutcome> spawn(const std::vector<int>& world_ranks, const SpawnOptions& options,
                               const std::function<void(const Rank&)>& body) {
  Cluster& cluster = *options.cluster;
  const int64_t number = cluster.count_spawn();
  const std::vector<int> hosts = place_ranks(world_ranks, cluster.size(), options.copies_with_tp);
  const auto index = static_cast<size_t>(std::ranges::find(hosts, cluster.rank()) - hosts.begin());
  Parts<RankEnding> endings;

  if (index < hosts.size()) {
    const size_t member = index % world_ranks.size();
    std::vector<int> copy;
    std::map<int, int> process_of;
    for (size_t i = 0; i < world_ranks.size(); ++i)
      process_of[world_ranks[i]] = copy.emplace_back(hosts[index - member + i]);
    // No process is in two copies, and none has run any code that could fail.
    connect_group(cluster, *options.device, copy);
    const auto log = std::make_shared<CallLog>();
    const auto connection =
        std::make_shared<Connection>(cluster, number, process_of, copy, options.prechecked);
    Rank rank =
        make_rank(Group(connection, log, {"world", world_ranks}, world_ranks[member]), log, index, options);
    if (options.prechecked && hosts.size() > world_ranks.size()) {
      std::map<int, int> itself;
      for (int process = 0; process < cluster.size(); ++process) itself[process] = process;
      std::vector<int> all = hosts;
      std::ranges::sort(all);
      connect_group(cluster, *options.device, all);
      rank.everyone = Group(std::make_shared<Connection>(cluster, number, itself, all, true), log,
                            {"all processes", all}, cluster.rank());
    }

    RankOutcome& outcome = endings.of(rank).outcome;
    std::exception_ptr machine_error;
    RankThreads(*options.device).start([&] {
      machine_error = run_rank(rank, cluster.local_rank(), options, body, outcome);
    });
    if (machine_error) std::rethrow_exception(machine_error);
    if (options.prechecked && outcome.status != RankStatus::ok) throw MachineError(outcome.message);
    connection->leave();
    endings.of(rank).detours = connection->detours();
  }

  std::vector<RankOutcome> outcomes;
  std::set<Route> detours;
  for (RankEnding& ending : endings.conclude(
           options, fmt::format("the end of a run of {}", counted(std::ssize(world_ranks), "rank")),
           [](std::vector<RankEnding>& all) { return std::move(all); })) {
    outcomes.push_back(std::move(ending.outcome));
    detours.merge(ending.detours);
  }
  // A run that has failed is not timed, and may have left no memory for a communicator.
  if (root_cause(outcomes).status == RankStatus::ok) connect_routes(cluster, *options.device, detours);
  return outcomes;
}

}  // namespace cplab::processes
