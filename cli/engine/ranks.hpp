#pragma once

#include <memory>

#include "cli/rank_flags.hpp"
#include "reports/report.hpp"
#include "runtime/processes/cluster.hpp"
#include "runtime/spawn_options.hpp"

namespace cplab::cli {

/// The device and the processes that a command's ranks run on.
class Ranks {
 public:
  SpawnOptions spawn_options;

  /// Opens the device and waits for the other processes. Throws a MachineError if this build or this machine
  /// cannot do what the flags ask.
  void join(const RankFlags& flags);

  /// Adds the flags, the device, the processes and the links' measured speed to the report's environment.
  void describe(Report& report) const;

 private:
  RankFlags flags_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace cplab::cli
