// A mailbox made of a store's plain keys. Each process has a counter, a key for each unread letter, and a
// bell. A sender takes the next number from the receiver's counter, stores the letter under that number, and
// sets the bell. The receiver keeps one request open that waits for its bell, so a process that gets no mail
// sends nothing to the store, however often it looks.
#include "runtime/processes/mailbox.hpp"

#include <fmt/format.h>

#include <cstring>
#include <deque>

#include "runtime/nccl/c10d_cluster.hpp"
#include "support/error.hpp"

namespace cplab::nccl {
namespace {

class StoreMailbox final : public processes::Mailbox {
 public:
  StoreMailbox(int rank, Attendance attendance, std::chrono::milliseconds timeout)
      : rank_(rank),
        attendance_(std::move(attendance)),
        store_(attendance_.connect()),
        listener_(attendance_.connect()) {
    for (const auto& connection : {store_, listener_}) connection->setTimeout(timeout);
  }

  /// A letter's key holds its sender's rank and, if it is short, its bytes. A long letter cannot be stored in
  /// one step, so its bytes go under a second key first.
  void send(int to, std::string bytes) override {
    constexpr size_t kShortLetter = 2048;
    const bool is_short = !bytes.empty() && bytes.size() <= kShortLetter;
    std::vector<uint8_t> value(sizeof rank_ + (is_short ? bytes.size() : 0));
    std::memcpy(value.data(), &rank_, sizeof rank_);
    std::memcpy(value.data() + sizeof rank_, bytes.data(), value.size() - sizeof rank_);
    reaching_store([&] {
      const std::string letter = key(to, store_->add(key(to, "count"), 1));
      if (!is_short) store_->append(letter + "/long", {bytes.begin(), bytes.end()});
      store_->set(letter, value);
      store_->set(key(to, "bell"), {});
    });
  }

  std::optional<processes::Letter> receive() override {
    reaching_store([&] {
      if (arrived_.empty() && listener_->appear({key(rank_, "bell")}, {})) fetch_letters();
    });
    if (arrived_.empty()) return std::nullopt;
    processes::Letter letter = std::move(arrived_.front());
    arrived_.pop_front();
    return letter;
  }

  void close() override {
    reaching_store([&] {
      store_->getNumKeys();  // A reply shows that the server has dealt with this process's last letter.
      attendance_.finish();
      fetch_letters();
      store_->deleteKey(key(rank_, "count"));
      attendance_.leave();
    });
  }

 private:
  std::string key(int owner, const auto& name) const {
    return fmt::format("{}/inbox/{}/{}", attendance_.prefix(), owner, name);
  }

  std::string take(const std::string& stored) {
    const std::vector<uint8_t> value = store_->get(stored);
    store_->deleteKey(stored);
    return {value.begin(), value.end()};
  }

  /// A number without a letter belongs to a sender that is about to store it, or has died. It is left for the
  /// next time, so that a dead sender holds up no other. Each sender's letters still stay in order, because
  /// it stores one before it takes the next number, and the counter is read before the letters.
  void fetch_letters() {
    store_->deleteKey(key(rank_, "bell"));
    std::vector<int64_t> numbers = std::exchange(overdue_, {});
    for (const int64_t count = store_->add(key(rank_, "count"), 0); counted_ < count;)
      numbers.push_back(++counted_);
    for (const int64_t number : numbers) {
      if (!store_->check({key(rank_, number)})) {
        overdue_.push_back(number);
        continue;
      }
      processes::Letter& letter = arrived_.emplace_back();
      const std::string value = take(key(rank_, number));
      std::memcpy(&letter.from, value.data(), sizeof rank_);
      letter.bytes =
          value.size() > sizeof rank_ ? value.substr(sizeof rank_) : take(key(rank_, number) + "/long");
    }
  }

  void reaching_store(const std::function<void()>& use) const {
    try {
      use();
    } catch (const MachineError& error) {
      throw MachineError(fmt::format("no answer from {}: {}.", attendance_.place(), error.what()));
    }
  }

  int rank_;
  Attendance attendance_;
  c10::intrusive_ptr<StoreClient> store_;
  c10::intrusive_ptr<StoreClient> listener_;  // Waits for the bell, and does nothing else.
  int64_t counted_ = 0;
  std::vector<int64_t> overdue_;
  std::deque<processes::Letter> arrived_;
};

}  // namespace

std::unique_ptr<processes::Mailbox> make_mailbox(int rank, Attendance attendance, double timeout_seconds) {
  return std::make_unique<StoreMailbox>(rank, std::move(attendance), as_milliseconds(timeout_seconds));
}

}  // namespace cplab::nccl
