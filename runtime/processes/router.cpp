#include "runtime/processes/router.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "runtime/message.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"

namespace cplab::processes {
namespace {

/// A letter is its topic, whether it ends its message, and then a piece of that.
constexpr size_t kHeader = 2;

}  // namespace

Router::Router(int rank, int size, std::unique_ptr<Mailbox> mailbox)
    : rank_(rank), mailbox_(std::move(mailbox)), senders_(size, {.last_heard = wall_seconds()}) {}

template <class Use>
void Router::with_mailbox(const Use& use) {
  const std::scoped_lock lock(mutex_);
  try {
    if (!breakdown_) use();
  } catch (const std::exception& error) {
    breakdown_ = message_of(error);
  }
  if (breakdown_) throw MachineError(*breakdown_);
}

void Router::send(int to, Topic topic, std::string_view message) {
  do {
    const std::string_view piece = message.substr(0, Mailbox::kLongestLetter - kHeader);
    message.remove_prefix(piece.size());
    std::string letter{static_cast<char>(topic), static_cast<char>(message.empty())};
    with_mailbox([&] { mailbox_->send(to, std::move(letter.append(piece))); });
  } while (!message.empty());
}

void Router::collect() {
  for (bool more = true; more;) {
    with_mailbox([&] {
      const std::optional<Letter> letter = mailbox_->receive();
      more = letter.has_value();
      if (!more) return;
      Sender& sender = senders_.at(letter->from);
      sender.last_heard = wall_seconds();
      if (static_cast<Topic>(letter->bytes[0]) == Topic::heartbeat) return;
      Queue& queue = sender.queues.at(letter->bytes[0]);
      queue.unfinished.append(letter->bytes, kHeader);
      if (letter->bytes[1] != 0) queue.whole.push_back(std::exchange(queue.unfinished, {}));
    });
  }
}

std::optional<std::string> Router::take(int from, Topic topic) {
  const std::scoped_lock lock(mutex_);
  std::deque<std::string>& messages = senders_[from].queues[static_cast<size_t>(topic)].whole;
  if (messages.empty()) return std::nullopt;
  std::string message = std::move(messages.front());
  messages.pop_front();
  return message;
}

std::string Router::await(int from, Topic topic) {
  using std::chrono::microseconds;
  // An idle process must leave the cores to those that compute.
  for (microseconds nap(0);; nap = std::min(nap + nap / 4 + microseconds(10), microseconds(2000))) {
    if (auto message = take(from, topic)) return std::move(*message);
    std::this_thread::sleep_for(nap);
    collect();
  }
}

double Router::silent_seconds(int from) {
  const std::scoped_lock lock(mutex_);
  return wall_seconds() - senders_[from].last_heard;
}

std::optional<std::string> Router::peer_error() {
  const std::scoped_lock lock(mutex_);
  return mailbox_->peer_error();
}

void Router::close() {
  with_mailbox([&] { mailbox_->close(); });
}

}  // namespace cplab::processes
