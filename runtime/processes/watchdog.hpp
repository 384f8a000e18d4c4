#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "runtime/processes/roll_call.hpp"
#include "runtime/processes/router.hpp"

namespace cplab::processes {

/// A function that reports the failure before the job ends. It is called once, on the lowest rank that still
/// answers.
using FailureListener = std::function<void(const std::string& message, bool is_bad_input)>;

/// Ends the job when it cannot go on. It runs on its own thread, because the rank's thread may be stuck in a
/// library.
///
/// The alarm is raised when a wait passes its deadline, a peer's heartbeat stops, the library reports an
/// error about a peer, the launcher sends SIGTERM or SIGINT, or the process itself fails. A roll call
/// follows: all processes tell each other what they were doing, one of them reports that along with the ranks
/// that did not answer, and all exit. The launcher kills any that cannot.
class Watchdog {
 public:
  Watchdog(Router& router, double timeout_seconds);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// Sets the function that reports a failure. By default the message goes to stderr.
  void on_failure(FailureListener listener);

  /// While this object exists, the roll call describes the process as `activity`. If `seconds` is given and
  /// passes first, the alarm is raised.
  class Waiting {
   public:
    Waiting(Watchdog& watchdog, std::string activity, std::optional<double> seconds);
    ~Waiting();
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    Watchdog* watchdog_;
  };

  /// Records the last call that the rank has started. On a GPU, the rank may be stuck in that call long after
  /// its wait has returned.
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
  void outlast_roll_call();
  [[noreturn]] void end_job();

  Router* router_;
  double timeout_;
  double last_patrol_;
  double last_beat_ = 0;
  std::vector<std::optional<ExitNotice>> answers_;

  std::mutex mutex_;  // Guards the members below.
  FailureListener listener_;
  std::optional<Wait> wait_;
  std::string last_call_;
  ExitNotice own_;

  std::jthread thread_;
};

/// Ends the process with status 3 unless it is destroyed in time. It covers the start and the end of a job,
/// when the processes cannot talk to each other and there is no watchdog.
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
