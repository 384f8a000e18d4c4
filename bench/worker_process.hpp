#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/child_process.hpp"
#include "support/json_text.hpp"

namespace cplab::bench {

/// A child that runs `bench --serve` (see worker.hpp), and shares our stderr. It is ended when this is
/// destroyed.
class WorkerProcess {
 public:
  /// `arguments` follow `bench`. Throws an InputError if `program` cannot be started.
  WorkerProcess(std::string program, const std::vector<std::string>& arguments,
                std::optional<double> timeout_seconds);

  /// Its first message. Throws an InputError if it refuses its arguments, or is no cplab.
  const Json& greeting();

  /// These throw a MachineError if it has died, or does not answer in time.
  void send(const Json& order);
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
