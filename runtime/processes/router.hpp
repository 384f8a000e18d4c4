#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "runtime/processes/mailbox.hpp"

namespace cplab::processes {

enum class Topic : char { heartbeat, offer, rendezvous, exit_notice, roll_call_done };

/// Wraps a mailbox so that several threads can use it and messages can have any length. It sorts what arrives
/// into a queue for each sender and topic.
class Router {
 public:
  Router(int rank, int size, std::unique_ptr<Mailbox> mailbox);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(senders_.size()); }

  void send(int to, Topic topic, std::string_view message);

  /// Moves the letters that have arrived into the queues, and notes when each sender was last heard from.
  void collect();

  std::optional<std::string> take(int from, Topic topic);

  /// Waits for a message with no time limit. The watchdog enforces the deadlines.
  std::string await(int from, Topic topic);

  double silent_seconds(int from);

  /// See Mailbox::peer_error.
  std::optional<std::string> peer_error();

  void close();

 private:
  struct Queue {
    std::deque<std::string> whole;
    std::string unfinished;
  };

  struct Sender {
    std::array<Queue, static_cast<size_t>(Topic::roll_call_done) + 1> queues;
    double last_heard;
  };

  /// Calls `use` under the lock. Once the mailbox has failed, this throws at once, so that no caller waits
  /// for it to fail again.
  template <class Use>
  void with_mailbox(const Use& use);

  int rank_;
  std::mutex mutex_;
  std::unique_ptr<Mailbox> mailbox_;
  std::optional<std::string> breakdown_;
  std::vector<Sender> senders_;
};

}  // namespace cplab::processes
