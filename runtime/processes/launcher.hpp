#pragma once

#include <functional>
#include <optional>
#include <string>

namespace cplab::processes {

/// A function that returns the value of an environment variable, if it is set and not empty.
using Variables = std::function<std::optional<std::string>(const std::string& name)>;
std::optional<std::string> environment_variable(const std::string& name);

/// What torchrun, Open MPI or Slurm tells a process that it has started.
struct Launcher {
  std::string name;
  int rank;
  int size;
  int local_rank;
};

/// Finds the launcher that started this process. It takes the innermost one, because torchrun and mpirun may
/// themselves run under Slurm. It throws an InputError for a variable with an impossible value.
std::optional<Launcher> find_launcher(const Variables& variables = environment_variable);

/// The address of the TCPStore through which the processes find each other.
struct StoreAddress {
  std::string host;
  int port;
  bool is_hosted;       ///< Whether torchrun's agent hosts the store. Otherwise rank 0 has to.
  std::string attempt;  ///< Distinguishes the keys of a restarted job from those of its earlier attempts.
};

StoreAddress find_store(const Launcher& launcher, const Variables& variables = environment_variable);

}  // namespace cplab::processes
