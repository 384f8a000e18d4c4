#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "support/json_text.hpp"

namespace cplab::bench {

/// A child that runs `bench --serve` (see worker.hpp), and shares our stderr. It is ended when this is
/// destroyed.
class WorkerProcess {
 public:
  /// `arguments` follow `bench`. Throws an InputError if `program` cannot be started.
  WorkerProcess(std::string program, const std::vector<std::string>& arguments,
                std::optional<double> timeout_seconds);
  ~WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// Its first message. Throws an InputError if it refuses its arguments, or is no cplab.
  const Json& greeting();

  /// These throw a MachineError if it has died, or does not answer in time.
  void send(const Json& order);
  Json receive();

 private:
  std::optional<Json> next_message();

  /// Ends it if need be, and returns its status as `waitpid` gives it.
  int finish();
  [[noreturn]] void throw_ended(int status) const;

  std::string program_;
  std::optional<double> timeout_;
  pid_t pid_ = -1;
  int socket_ = -1;
  std::string unread_;
  Json greeting_;
};

}  // namespace cplab::bench
