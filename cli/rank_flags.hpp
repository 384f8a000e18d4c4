#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <vector>

#include "runtime/processes/launcher.hpp"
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

/// The flags of every command that runs ranks. The engine's `Ranks` opens the device and processes they name.
class RankFlags {
 public:
  TransportKind transport = TransportKind::threads;
  int threads_per_rank = 1;
  double timeout_seconds = 600;
  std::optional<int64_t> seed;
  bool fail_on_skip = false;

  void declare(CLI::App& app);

  /// Returns --device, or else the transport's usual device. Throws an InputError if the two do not agree.
  DeviceKind device() const;

  bool in_one_process() const {
    return transport == TransportKind::threads || transport == TransportKind::solo;
  }

  /// Returns whether this process writes the report, even if the others could not be joined.
  bool is_first_process() const;

  /// Throws an InputError under --transport solo, whose results cannot be judged.
  void refuse_solo() const;

  /// Returns "cplab", then `words`, and then those of these flags that decide a result.
  std::vector<std::string> command_for(std::vector<std::string> words) const;

 private:
  std::optional<DeviceKind> device_;
};

/// Returns the launcher that started this process. Its variables are only a hint here, so odd ones are
/// ignored.
std::optional<processes::Launcher> launcher_if_sound();

}  // namespace cplab::cli
