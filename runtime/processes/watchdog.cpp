#include "runtime/processes/watchdog.hpp"

#include <fmt/format.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "runtime/serialization.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace cplab::processes {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExitNotice, alarm, cause, activity)

namespace {

using Seconds = std::chrono::duration<double>;

constexpr long kPatrolNanoseconds = 100'000'000;
constexpr double kRollCallSeconds = 1;
constexpr double kReportSeconds = 3;
constexpr double kOutlastSeconds = 0.4;
constexpr double kSettleSeconds = 0.05;
constexpr double kHurriedRollCallSeconds = 0.15;  // Open MPI's SIGKILL follows its SIGTERM within a second.

sem_t bell;  // Wakes the watchdog, even from a signal handler.
std::atomic<int> caught_signal = 0;

void catch_signal(int number) {
  caught_signal = number;
  sem_post(&bell);
}

void nap() {
  timespec until{};
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += kPatrolNanoseconds;
  until.tv_sec += until.tv_nsec / 1'000'000'000;
  until.tv_nsec %= 1'000'000'000;
  sem_timedwait(&bell, &until);
}

/// Polls until `is_ready`, or for `seconds`.
void poll_for(double seconds, const std::function<bool()>& is_ready) {
  for (const double end = wall_seconds() + seconds; !is_ready() && wall_seconds() < end;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

}  // namespace

Watchdog::Watchdog(Router& router, double timeout_seconds)
    : router_(&router), timeout_(timeout_seconds), last_patrol_(wall_seconds()), answers_(router.size()) {
  sem_init(&bell, 0, 0);
  for (const int number : {SIGTERM, SIGINT}) std::signal(number, catch_signal);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

Watchdog::~Watchdog() {
  thread_.request_stop();
  sem_post(&bell);
  thread_.join();
  for (const int number : {SIGTERM, SIGINT}) std::signal(number, SIG_DFL);
}

void Watchdog::on_failure(FailureListener listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

Watchdog::Waiting::Waiting(Watchdog& watchdog, std::string activity, std::optional<double> seconds)
    : watchdog_(&watchdog) {
  const std::scoped_lock lock(watchdog.mutex_);
  watchdog.wait_ = {std::move(activity), wall_seconds(), seconds};
}

Watchdog::Waiting::~Waiting() {
  const std::scoped_lock lock(watchdog_->mutex_);
  // A wait that a dead peer breaks off with an error is still what the rank was doing.
  if (std::uncaught_exceptions() > 0 && watchdog_->wait_)
    watchdog_->own_.activity = watchdog_->wait_->activity;
  watchdog_->wait_.reset();
}

void Watchdog::note_call(std::string call) {
  const std::scoped_lock lock(mutex_);
  last_call_ = std::move(call);
  own_.activity.clear();
}

void Watchdog::abandon(Alarm alarm, const std::string& cause) {
  raise(alarm, cause);
  sem_post(&bell);
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void Watchdog::raise(Alarm alarm, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (alarm <= own_.alarm) return;
  own_.alarm = alarm;
  own_.cause = cause;
}

ExitNotice Watchdog::exit_notice() {
  const std::scoped_lock lock(mutex_);
  ExitNotice words = own_;
  if (wait_) words.activity = wait_->activity;
  if (words.activity.empty())
    words.activity = last_call_.empty() ? "computing" : "computing after " + last_call_;
  return words;
}

void Watchdog::watch(const std::stop_token& stop) {
  for (; !stop.stop_requested(); nap()) {
    try {
      if (patrol()) continue;
    } catch (const MachineError& error) {
      raise(Alarm::failure, error.what());
    }
    end_job();
  }
}

/// Returns whether all is well. Heartbeats go between the first process and each other one.
bool Watchdog::patrol() {
  router_->collect();
  const double now = wall_seconds();
  if (const double gap = now - std::exchange(last_patrol_, now); gap > std::max(timeout_, kRollCallSeconds))
    raise(Alarm::failure, fmt::format("it was stopped, or starved of processor time, for {:.1f} s.", gap));
  const bool beats = now - last_beat_ >= std::min(timeout_ / 8, 1.0);
  if (beats) last_beat_ = now;
  for (int peer = 0; peer < router_->size(); ++peer) {
    if (peer == router_->rank()) continue;
    if (const auto words = router_->take(peer, Topic::exit_notice))
      answers_[peer] = deserialize(*words).get<ExitNotice>();
    if (peer != 0 && router_->rank() != 0) continue;
    if (beats) router_->send(peer, Topic::heartbeat, "");
    if (router_->silent_seconds(peer) > timeout_)
      raise(Alarm::timeout, fmt::format("heard nothing from rank {} for {} s.", peer, timeout_));
  }
  if (const auto error = router_->peer_error()) raise(Alarm::failure, *error);
  if (caught_signal != 0) raise(Alarm::signal, caught_signal == SIGINT ? "got SIGINT." : "got SIGTERM.");

  std::unique_lock lock(mutex_);
  const std::optional<double> limit = wait_ ? wait_->seconds : std::nullopt;
  const bool overdue = limit && now - wait_->since > *limit;
  lock.unlock();
  if (overdue) raise(Alarm::timeout, fmt::format("ran out of time after {} s.", *limit));
  return exit_notice().alarm == Alarm::none &&
         std::ranges::none_of(answers_, &std::optional<ExitNotice>::has_value);
}

/// Rank 0 may host the store that carries the mail. If it left before the others had finished their roll
/// call, each of them would report the loss of the store.
void Watchdog::outlast_roll_call() {
  if (router_->rank() != 0) {
    if (answers_.front()) router_->send(0, Topic::roll_call_done, "");
    return;
  }
  int peer = 1;
  poll_for(kOutlastSeconds, [&] {
    router_->collect();
    while (peer < router_->size() && (!answers_[peer] || router_->take(peer, Topic::roll_call_done))) ++peer;
    return peer == router_->size();
  });
}

void Watchdog::end_job() {
  // Ranks that are about to wait for a lost peer, or to meet the same error, can then say so.
  std::this_thread::sleep_for(Seconds(kSettleSeconds));
  const ExitNotice own = exit_notice();
  answers_[router_->rank()] = own;
  const auto everyone_answered = [&] {
    router_->collect();
    for (int peer = 0; peer < router_->size(); ++peer) {
      if (const auto words = router_->take(peer, Topic::exit_notice))
        answers_[peer] = deserialize(*words).get<ExitNotice>();
    }
    return std::ranges::all_of(answers_, &std::optional<ExitNotice>::has_value);
  };
  std::string message;
  try {
    for (int peer = 0; peer < router_->size(); ++peer) {
      if (peer != router_->rank()) router_->send(peer, Topic::exit_notice, serialize(own));
    }
    const double start = wall_seconds();
    poll_for(kRollCallSeconds, [&] {
      return everyone_answered() || (caught_signal != 0 && wall_seconds() - start > kHurriedRollCallSeconds);
    });
    message = explain(answers_);
    outlast_roll_call();
  } catch (const MachineError& error) {
    std::ranges::fill_n(answers_.begin(), router_->rank(), std::nullopt);  // Each must speak for itself.
    message = fmt::format("{}\nrank {} was {}.", error.what(), router_->rank(), own.activity);
  }

  const bool is_bad_input = std::ranges::any_of(
      answers_, [](const auto& words) { return words && words->alarm == Alarm::bad_input; });
  const std::scoped_lock lock(mutex_);
  if (std::ranges::any_of(answers_.begin(), answers_.begin() + router_->rank(),
                          &std::optional<ExitNotice>::has_value)) {
    // The launcher kills every process as soon as one exits, so the rank that reports must exit first.
    std::this_thread::sleep_for(Seconds(kRollCallSeconds));
    poll_for(kReportSeconds, [] { return caught_signal != 0; });
  } else if (listener_) {
    const Deadline deadline(kReportSeconds, message);  // The disk may be what is stuck.
    listener_(message, is_bad_input);
  } else {
    print_error(message);
  }
  std::_Exit(is_bad_input ? kBadInput : kHarnessFailed);
}

Deadline::Deadline(double seconds, std::string message)
    : thread_([seconds, message = std::move(message)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, stop, Seconds(seconds), [] { return false; });
        if (stop.stop_requested()) return;
        print_error(message);
        std::_Exit(kHarnessFailed);
      }) {}

}  // namespace cplab::processes
