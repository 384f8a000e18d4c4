#pragma once

#include <functional>
#include <optional>
#include <string>

namespace cplab::processes {

/// The value of an environment variable, if it is set and not empty.
using Variables = std::function<std::optional<std::string>(const std::string& name)>;
std::optional<std::string> environment_variable(const std::string& name);

/// What torchrun, Open MPI or Slurm tells a process that it has started.
struct Launcher {
  std::string name;
  int rank;
  int size;
  int local_rank;
};

/// The innermost launcher, since torchrun and mpirun may themselves run under Slurm. A variable that makes no
/// sense is an InputError.
std::optional<Launcher> find_launcher(const Variables& variables = environment_variable);

/// Where the processes first meet.
struct StoreAddress {
  std::string host;
  int port;
  bool is_hosted;       ///< By torchrun's agent. Otherwise rank 0 has to.
  std::string attempt;  ///< Tells a restarted job's keys from those before.
};

StoreAddress find_store(const Launcher& launcher, const Variables& variables = environment_variable);

}  // namespace cplab::processes
