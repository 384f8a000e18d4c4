#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/processes/hosts.hpp"
#include "runtime/processes/watchdog.hpp"
#include "support/json_text.hpp"

namespace cplab {

namespace processes {
class Wire;

/// What a transport hands over once the processes have found each other.
struct Links {
  int rank;
  int size;
  std::unique_ptr<Mailbox> mailbox;
  std::shared_ptr<Wire> wire;
  Json environment;  ///< The library's version and settings, for reports.
  std::optional<Gpu> gpu;
};
}  // namespace processes

/// The processes of one job. They all run the same command, and keep in step by calling `rendezvous` at the
/// same points. Rank 0 is the leader: it judges the results and writes the report.
class Cluster {
 public:
  Cluster(processes::Links links, double timeout_seconds);

  int rank() const { return router_.rank(); }
  int size() const { return router_.size(); }
  bool leads() const { return rank() == 0; }

  /// Returns the fields that describe the hosts and the communication library in a report's environment.
  Json describe() const;

  /// Waits until every process has made this call. The leader then calls `decide` with each process's `own`,
  /// and all processes get its answer. If a process gives a different `purpose`, it has taken another branch
  /// of the program, and the leader throws a MachineError.
  using Decide = std::function<std::string(std::vector<std::string>& all)>;
  std::string rendezvous(const std::string& purpose, const std::string& own = "",
                         const Decide& decide = nullptr);

  /// A rendezvous that returns the minimum of every process's `value`.
  int64_t minimum(const std::string& purpose, int64_t value);

  /// Returns how many processes share this one's memory, including itself.
  int local_size() const;

  /// Returns this process's number among those that may run on the same cores.
  int local_rank() const;

  /// Whether every process can have this many cores to itself.
  bool has_cores_for(int threads_per_rank) const {
    return processes::have_cores_for(processes_, threads_per_rank);
  }

  /// Whether the ranks have GPUs, and one of them has fewer CPUs than its threads need. Its GPU may then wait
  /// for the host. Every process gets the same answer.
  bool gpu_ranks_lack_cores() const { return processes::gpu_ranks_lack_cores(processes_); }

  /// Ends the whole job, because of an error that has escaped on this process.
  [[noreturn]] void abandon(const std::exception& error);
  void on_failure(processes::FailureListener listener) { watchdog_->on_failure(std::move(listener)); }

  /// Every process must call this last. It returns the leader's exit status.
  int close(int status);

  /// `spawn` uses these to connect this process's rank to the others.
  processes::Router& router() { return router_; }
  processes::Wire& wire() { return *wire_; }
  processes::Watchdog& watchdog() { return *watchdog_; }
  double timeout_seconds() const { return timeout_; }
  int64_t count_spawn() { return ++spawns_; }

  /// Connects the wire's group of these processes. All of them must make this call, outside any rank's code.
  void connect(const std::vector<int>& members);

 private:
  void introduce(const std::optional<processes::Gpu>& gpu);

  processes::Router router_;
  std::shared_ptr<processes::Wire> wire_;
  Json environment_;
  double timeout_;
  int64_t spawns_ = 0;
  std::vector<processes::Process> processes_;
  std::unique_ptr<processes::Watchdog> watchdog_;
};

/// These wait until all processes of the job have joined. In a build without the library, they throw a
/// MachineError.
std::unique_ptr<Cluster> join_mpi(double timeout_seconds);
std::unique_ptr<Cluster> join_nccl(double timeout_seconds);

}  // namespace cplab
