#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/child_process.hpp"
#include "support/json_text.hpp"

namespace cplab::bench {

/// A child process that runs `bench --serve` (see worker.hpp) and shares this process's stderr. The
/// destructor ends it.
class WorkerProcess {
 public:
  /// `arguments` follow `bench`. Throws an InputError if `program` cannot be started.
  WorkerProcess(std::string program, const std::vector<std::string>& arguments,
                std::optional<double> timeout_seconds);

  /// Returns the child's first message. Throws an InputError if it refuses its arguments or is not cplab.
  const Json& greeting();

  /// Sends one request. Throws a MachineError if the child has died.
  void send(const Json& order);

  /// Returns the next answer. Throws a MachineError if the child has died or does not answer in time.
  Json receive();

 private:
  std::optional<Json> next_message();
  [[noreturn]] void throw_ended();

  std::string program_;
  std::optional<double> timeout_;
  ChildProcess child_;
  Json greeting_;
};

}  // namespace cplab::bench
