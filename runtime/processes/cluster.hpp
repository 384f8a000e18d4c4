#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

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
};

struct Process {
  std::string host;
  std::string machine;
  std::vector<int> cores;  ///< That it may run on.
  int capacity;            ///< Threads that it can run at once.
};
}  // namespace processes

/// The processes of one job. All run the same command, and keep in step by meeting. The first leads: it
/// judges the results and writes the report.
class Cluster {
 public:
  Cluster(processes::Links links, double timeout_seconds);

  int rank() const { return router_.rank(); }
  int size() const { return router_.size(); }
  bool leads() const { return rank() == 0; }

  /// Its part of a report's environment: the hosts, and the library.
  Json describe() const;

  /// Every process brings `own`. The leader calls `decide` with them all, and all get its answer. A process
  /// that comes for another `purpose` has taken another branch, which is a MachineError.
  using Decide = std::function<std::string(std::vector<std::string>& all)>;
  std::string rendezvous(const std::string& purpose, const std::string& own = "",
                         const Decide& decide = nullptr);

  /// A meeting that gives each process the least of everyone's `value`.
  int64_t minimum(const std::string& purpose, int64_t value);

  /// The processes that share this one's memory, itself included.
  int local_size() const;

  /// Among the processes that may run on the same cores, this one's number.
  int local_rank() const;

  /// Whether every process can have this many cores to itself.
  bool has_cores_for(int threads_per_rank) const;

  /// Ends the whole job, because of an error that has escaped on this process.
  [[noreturn]] void abandon(const std::exception& error);
  void on_failure(processes::FailureListener listener) { watchdog_->on_failure(std::move(listener)); }

  /// The last call. Every process gets the leader's exit status.
  int close(int status);

  /// For a launch to connect its rank with.
  processes::Router& router() { return router_; }
  processes::Wire& wire() { return *wire_; }
  processes::Watchdog& watchdog() { return *watchdog_; }
  double timeout_seconds() const { return timeout_; }
  int64_t count_spawn() { return ++spawns_; }

 private:
  void introduce();

  processes::Router router_;
  std::shared_ptr<processes::Wire> wire_;
  Json environment_;
  double timeout_;
  int64_t spawns_ = 0;
  std::vector<processes::Process> processes_;
  std::unique_ptr<processes::Watchdog> watchdog_;
};

/// These wait for all the processes of the launch. A build without the library throws a MachineError.
std::unique_ptr<Cluster> join_mpi(double timeout_seconds);
std::unique_ptr<Cluster> join_nccl(double timeout_seconds);

}  // namespace cplab
