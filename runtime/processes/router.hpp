#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "runtime/processes/mailbox.hpp"

namespace cplab::processes {

enum class Topic : char { heartbeat, offer, meeting, exit_notice };

/// A mailbox for several threads, with messages of any length, sorted by sender and topic.
class Router {
 public:
  Router(int rank, int size, std::unique_ptr<Mailbox> mailbox);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(senders_.size()); }

  void send(int to, Topic topic, std::string_view message);

  /// Sorts what has arrived, for `take` and `silent_seconds` to see.
  void collect();

  std::optional<std::string> take(int from, Topic topic);

  /// For as long as it takes: the watchdog keeps the deadlines.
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
    std::array<Queue, static_cast<size_t>(Topic::exit_notice) + 1> queues;
    double last_heard;
  };

  /// Calls `use` under the lock. After a breakdown, throws at once rather than wait for another.
  template <class Use>
  void with_mailbox(const Use& use);

  int rank_;
  std::mutex mutex_;
  std::unique_ptr<Mailbox> mailbox_;
  std::optional<std::string> breakdown_;
  std::vector<Sender> senders_;
};

}  // namespace cplab::processes
