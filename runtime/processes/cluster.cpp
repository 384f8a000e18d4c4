#include "runtime/processes/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "runtime/message.hpp"
#include "runtime/processes/wire.hpp"
#include "runtime/serialization.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace cplab {

namespace processes {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, uuid, visible)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Process, host, machine, cores, capacity, gpu)
}  // namespace processes

using processes::Process;
using processes::Topic;
using Waiting = processes::Watchdog::Waiting;

Cluster::Cluster(processes::Links links, double timeout_seconds)
    : router_(links.rank, links.size, std::move(links.mailbox)),
      wire_(std::move(links.wire)),
      environment_(std::move(links.environment)),
      timeout_(timeout_seconds),
      watchdog_(std::make_unique<processes::Watchdog>(router_, timeout_seconds)) {
  try {
    introduce(links.gpu);
  } catch (const std::exception& error) {
    abandon(error);
  }
}

void Cluster::introduce(const std::optional<processes::Gpu>& gpu) {
  const Process own{host_name(), machine_id(), usable_cores(), parallel_capacity(), gpu};
  processes_ = deserialize(rendezvous("the start of cplab " CPLAB_VERSION, serialize(own),
                                      [](const std::vector<std::string>& all) {
                                        Serialized list = Serialized::array();
                                        for (const std::string& one : all) list.push_back(deserialize(one));
                                        return serialize(list);
                                      }))
                   .get<std::vector<Process>>();
  processes::require_separate_gpus(processes_);
  if (leads()) std::ranges::for_each(processes::gpu_warnings(processes_), note);

  // A fault in the network then shows at once, and not in the middle of the work.
  std::vector<int> all(size());
  std::iota(all.begin(), all.end(), 0);
  connect(all);
}

void Cluster::connect(const std::vector<int>& members) {
  std::vector<int> sorted = members;
  std::ranges::sort(sorted);
  const Waiting waiting(*watchdog_, "connecting " + processes::name_ranks(sorted),
                        processes::start_up_seconds(timeout_));
  wire_->collective(Operation::barrier, members, {}, {})->complete();
}

Json Cluster::describe() const {
  Json hosts = Json::array();
  for (int rank = 0; rank < size(); ++rank) {
    const std::string& name = processes_[rank].host;
    auto host = std::ranges::find_if(hosts, [&](const Json& known) { return known["name"] == name; });
    if (host == hosts.end()) host = hosts.insert(host, Json{{"name", name}});
    (*host)["ranks"].push_back(rank);
  }
  Json json = environment_;
  json["processes"] = size();
  json["hosts"] = hosts;
  return json;
}

std::string Cluster::rendezvous(const std::string& purpose, const std::string& own, const Decide& decide) {
  const std::string activity = "waiting for the others at " + purpose;
  watchdog_->note_call("");
  if (!leads()) {
    // The leader may take long over its answer; its heartbeat shows that it is still there.
    const Waiting waiting(*watchdog_, activity, std::nullopt);
    router_.send(0, Topic::rendezvous, purpose);
    router_.send(0, Topic::rendezvous, own);
    return router_.await(0, Topic::rendezvous);
  }
  std::vector<std::string> all{own};
  for (int peer = 1; peer < size(); ++peer) {
    const Waiting waiting(*watchdog_, activity, timeout_);
    if (const std::string theirs = router_.await(peer, Topic::rendezvous); theirs != purpose) {
      throw MachineError(
          fmt::format("rank {} has taken another branch, and come to {}.\nRank 0 is at {}. "
                      "Every process needs the same build, arguments and files.",
                      peer, theirs, purpose));
    }
    all.push_back(router_.await(peer, Topic::rendezvous));
  }
  std::string answer = decide ? decide(all) : "";
  for (int peer = 1; peer < size(); ++peer) router_.send(peer, Topic::rendezvous, answer);
  return answer;
}

int64_t Cluster::minimum(const std::string& purpose, int64_t value) {
  return std::stoll(rendezvous(purpose, std::to_string(value), [](const std::vector<std::string>& all) {
    return std::ranges::min(all, {}, [](const std::string& text) { return std::stoll(text); });
  }));
}

int Cluster::local_size() const {
  return static_cast<int>(std::ranges::count(processes_, processes_[rank()].machine, &Process::machine));
}

int Cluster::local_rank() const {
  const Process& own = processes_[rank()];
  return static_cast<int>(std::count_if(
      processes_.begin(), processes_.begin() + rank(),
      [&](const Process& other) { return other.machine == own.machine && other.cores == own.cores; }));
}

void Cluster::abandon(const std::exception& error) {
  const bool is_bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
  watchdog_->abandon(is_bad_input ? processes::Alarm::bad_input : processes::Alarm::failure,
                     message_of(error));
}

int Cluster::close(int status) {
  std::string agreed;
  try {
    agreed = rendezvous("the end", "", [&](const auto& /*all*/) { return std::to_string(status); });
  } catch (const std::exception& error) {
    abandon(error);
  }
  watchdog_.reset();
  const processes::Deadline deadline(
      std::max(timeout_, 10.0),
      fmt::format("rank {} has finished, but not every other one has left.", rank()));
  wire_->close();
  router_.close();
  return std::stoi(agreed);
}

}  // namespace cplab
