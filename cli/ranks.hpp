#pragma once

#include <CLI/CLI.hpp>

#include <memory>
#include <optional>

#include "reports/report.hpp"
#include "runtime/launch_options.hpp"
#include "runtime/processes/cluster.hpp"
#include "support/names.hpp"

namespace cplab::cli {

enum class TransportKind { threads, nccl, mpi, solo };
inline Names names_of(TransportKind /*tag*/) {
  return {"threads", "nccl", "mpi", "solo"};
}

enum class DeviceKind { cpu, cuda };
inline Names names_of(DeviceKind /*tag*/) {
  return {"cpu", "cuda"};
}

/// The flags of every command that runs ranks, and the device and processes that they name.
class Ranks {
 public:
  LaunchOptions launch;
  std::optional<int64_t> seed;
  bool fail_on_skip = false;

  void declare(CLI::App& app);

  /// Opens the device and waits for the other processes. Throws a MachineError if this build or this machine
  /// cannot.
  void join();

  /// Whether this process writes the report, even if the others could not be joined.
  bool is_first_process() const;

  /// For a command that judges results. Throws an InputError.
  void refuse_solo() const;

  /// "cplab", `words`, and those of these flags that decide a result.
  std::vector<std::string> command_for(std::vector<std::string> words) const;

  /// Notes all that in the report's environment, with the links' measured speed.
  void describe(Report& report) const;

 private:
  bool in_one_process() const {
    return transport_ == TransportKind::threads || transport_ == TransportKind::solo;
  }

  TransportKind transport_ = TransportKind::threads;
  std::optional<DeviceKind> device_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace cplab::cli
