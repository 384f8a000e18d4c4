#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "runtime/processes/roll_call.hpp"
#include "runtime/processes/router.hpp"

namespace cplab::processes {

/// Called once, on one process, before the job ends: the first that still answers.
using FailureListener = std::function<void(const std::string& message, bool is_bad_input)>;

/// Ends the job when it cannot go on, from a thread of its own, since the rank's may be stuck in a library.
///
/// The alarm goes up when a wait passes its deadline, a peer's heartbeat stops, the launcher sends SIGTERM or
/// SIGINT, or the process itself fails. Then all processes tell each other what they were doing, and exit.
/// The launcher ends any that cannot.
class Watchdog {
 public:
  Watchdog(Router& router, double timeout_seconds);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// By default the message goes to stderr.
  void on_failure(FailureListener listener);

  /// While this lives, the process is `activity`, for at most `seconds` if that is given.
  class Waiting {
   public:
    Waiting(Watchdog& watchdog, std::string activity, std::optional<double> seconds);
    ~Waiting();
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    Watchdog* watchdog_;
  };

  /// The last call that the rank has started, if any. On a GPU, it may be stuck there long after its wait.
  void note_call(std::string call);

  [[noreturn]] void abandon(Alarm alarm, const std::string& cause);

 private:
  struct Wait {
    std::string activity;
    double since;
    std::optional<double> seconds;
  };

  void watch(const std::stop_token& stop);
  bool patrol();
  void raise(Alarm alarm, const std::string& cause);
  ExitNotice exit_notice();
  [[noreturn]] void end_job();

  Router* router_;
  double timeout_;
  double last_patrol_;
  double last_beat_ = 0;
  std::vector<std::optional<ExitNotice>> answers_;

  std::mutex mutex_;  // For the rest.
  FailureListener listener_;
  std::optional<Wait> wait_;
  std::string last_call_;
  ExitNotice own_;

  std::jthread thread_;
};

/// Ends the process with status 3 unless it is destroyed in time: for the stretches before the processes can
/// talk, and after.
class Deadline {
 public:
  Deadline(double seconds, std::string message);

 private:
  std::jthread thread_;
};

/// Loading LibTorch and connecting take long on a cold cluster, so they get at least a minute.
inline double start_up_seconds(double timeout_seconds) {
  return std::max(timeout_seconds, 60.0);
}

}  // namespace cplab::processes
