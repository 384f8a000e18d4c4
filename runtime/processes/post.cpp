#include "runtime/processes/post.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "runtime/machine.hpp"
#include "runtime/message.hpp"
#include "support/error.hpp"

namespace cplab::processes {
namespace {

/// A letter is its topic, whether it ends its message, and then a piece of that.
constexpr size_t kHeader = 2;

}  // namespace

Post::Post(int rank, int size, std::unique_ptr<Mailbox> mailbox)
    : rank_(rank), mailbox_(std::move(mailbox)), senders_(size, {.last_heard = wall_seconds()}) {}

template <class Use>
void Post::with_mailbox(const Use& use) {
  const std::scoped_lock lock(mutex_);
  try {
    if (!breakdown_) use();
  } catch (const std::exception& error) {
    breakdown_ = message_of(error);
  }
  if (breakdown_) throw MachineError(*breakdown_);
}

void Post::send(int to, Topic topic, std::string_view message) {
  do {
    const std::string_view piece = message.substr(0, Mailbox::kLongestLetter - kHeader);
    message.remove_prefix(piece.size());
    std::string letter{static_cast<char>(topic), static_cast<char>(message.empty())};
    with_mailbox([&] { mailbox_->send(to, std::move(letter.append(piece))); });
  } while (!message.empty());
}

void Post::collect() {
  for (bool more = true; more;) {
    with_mailbox([&] {
      const std::optional<Letter> letter = mailbox_->receive();
      more = letter.has_value();
      if (!more) return;
      Sender& sender = senders_.at(letter->from);
      sender.last_heard = wall_seconds();
      if (static_cast<Topic>(letter->bytes[0]) == Topic::heartbeat) return;
      Tray& tray = sender.trays.at(letter->bytes[0]);
      tray.unfinished.append(letter->bytes, kHeader);
      if (letter->bytes[1] != 0) tray.whole.push_back(std::exchange(tray.unfinished, {}));
    });
  }
}

std::optional<std::string> Post::take(int from, Topic topic) {
  const std::scoped_lock lock(mutex_);
  std::deque<std::string>& messages = senders_[from].trays[static_cast<size_t>(topic)].whole;
  if (messages.empty()) return std::nullopt;
  std::string message = std::move(messages.front());
  messages.pop_front();
  return message;
}

std::string Post::await(int from, Topic topic) {
  using std::chrono::microseconds;
  // An idle process must leave the cores to those that compute.
  for (microseconds nap(0);; nap = std::min(nap + nap / 4 + microseconds(10), microseconds(2000))) {
    if (auto message = take(from, topic)) return std::move(*message);
    std::this_thread::sleep_for(nap);
    collect();
  }
}

double Post::silent_seconds(int from) {
  const std::scoped_lock lock(mutex_);
  return wall_seconds() - senders_[from].last_heard;
}

void Post::close() {
  with_mailbox([&] { mailbox_->close(); });
}

}  // namespace cplab::processes
