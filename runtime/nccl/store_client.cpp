#include "runtime/nccl/store_client.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/TCPStoreBackend.hpp>

#include <array>
#include <bit>
#include <thread>

#include "support/error.hpp"

namespace cplab::nccl {
namespace {

using c10d::detail::CheckResponseType;
using c10d::detail::QueryType;
using c10d::detail::WaitResponseType;
using StoreClock = std::chrono::steady_clock;

/// The server of PyTorch 2.7 reads this many bytes at a time, and closes the connection if a read is full and
/// nothing follows it. So the client keeps fewer bytes than this on their way.
constexpr size_t kServerReadBytes = 4096;
constexpr size_t kPieceBytes = kServerReadBytes - 256;  // The rest is for the key and the lengths.

/// Appends a field of a request. A number has the host's byte order, and a string or a list has its length,
/// in 64 bits, before its elements.
template <class Field>
void append_field(StoreClient::Bytes& bytes, const Field& field) {
  if constexpr (std::is_scalar_v<Field>) {
    for (const uint8_t byte : std::bit_cast<std::array<uint8_t, sizeof field>>(field)) bytes.push_back(byte);
  } else {
    append_field(bytes, uint64_t{field.size()});
    if constexpr (std::is_same_v<Field, StoreClient::Keys>) {
      for (const std::string& key : field) append_field(bytes, key);
    } else {
      bytes.insert(bytes.end(), field.begin(), field.end());
    }
  }
}

}  // namespace

template <class... Fields>
void StoreClient::request(const Fields&... fields) {
  Bytes bytes;
  (append_field(bytes, fields), ...);
  if (!socket_) open();
  if (unanswered_ > 0 && unanswered_ + bytes.size() + 1 >= kServerReadBytes) synchronise();
  socket_.value().send(bytes, timeout_);
  unanswered_ += bytes.size();
}

template <class Number>
Number StoreClient::reply() {
  std::array<uint8_t, sizeof(Number)> bytes{};
  socket_.value().receive(bytes, timeout_);
  unanswered_ = 0;
  return std::bit_cast<Number>(bytes);
}

StoreClient::StoreClient(std::string host, int port, std::chrono::milliseconds timeout)
    : Store(timeout), host_(std::move(host)), port_(port) {
  open();
}

void StoreClient::open() {
  using std::chrono::milliseconds;
  Bytes greeting;
  append_field(greeting, QueryType::VALIDATE);
  append_field(greeting, c10d::detail::validationMagicNumber);
  const auto end = StoreClock::now() + timeout_;
  for (milliseconds nap(10);; nap = std::min(2 * nap, milliseconds(1000))) {
    try {
      socket_.emplace(host_, port_).send(greeting, timeout_);
      // A server with a full backlog resets the connection only now, so a connection counts once it has had a
      // reply.
      synchronise();
      return;
    } catch (const MachineError&) {
      if (StoreClock::now() >= end) throw;
    }
    std::this_thread::sleep_for(nap);
  }
}

int64_t StoreClient::synchronise() {
  socket_.value().send(std::array{static_cast<uint8_t>(QueryType::GETNUMKEYS)}, timeout_);
  return reply<int64_t>();
}

c10::intrusive_ptr<c10d::Store> StoreClient::clone() {
  return c10::make_intrusive<StoreClient>(host_, port_, timeout_);
}

void StoreClient::set(const std::string& key, const Bytes& value) {
  const std::scoped_lock lock(mutex_);
  request(QueryType::SET, key, value);
}

void StoreClient::append(const std::string& key, const Bytes& value) {
  const std::scoped_lock lock(mutex_);
  std::span rest(value);
  do {
    const std::span piece = rest.first(std::min(rest.size(), kPieceBytes));
    request(QueryType::APPEND, key, piece);
    rest = rest.subspan(piece.size());
  } while (!rest.empty());
}

StoreClient::Bytes StoreClient::get(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  wait({key});
  request(QueryType::GET, key);
  Bytes value(reply<uint64_t>());
  socket_.value().receive(value, timeout_);
  return value;
}

int64_t StoreClient::add(const std::string& key, int64_t value) {
  const std::scoped_lock lock(mutex_);
  request(QueryType::ADD, key, value);
  return reply<int64_t>();
}

bool StoreClient::deleteKey(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  request(QueryType::DELETE_KEY, key);
  return reply<int64_t>() == 1;
}

bool StoreClient::check(const Keys& keys) {
  const std::scoped_lock lock(mutex_);
  request(QueryType::CHECK, keys);
  return reply<CheckResponseType>() == CheckResponseType::READY;
}

int64_t StoreClient::getNumKeys() {
  const std::scoped_lock lock(mutex_);
  if (!socket_) open();
  return synchronise();
}

void StoreClient::wait(const Keys& keys, const std::chrono::milliseconds& timeout) {
  const std::scoped_lock lock(mutex_);
  const auto end = StoreClock::now() + timeout;
  while (!appear(keys, std::chrono::ceil<std::chrono::milliseconds>(end - StoreClock::now()))) {
    if (StoreClock::now() < end) continue;
    stop_waiting();
    throw MachineError(fmt::format("no process has set {} within {} s", fmt::join(keys, ", "),
                                   std::chrono::duration<double>(timeout).count()));
  }
}

bool StoreClient::appear(const Keys& keys, std::chrono::milliseconds patience) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_waiting_, true)) request(QueryType::WAIT, keys);
  if (!socket_.value().has_input(patience)) return false;
  is_waiting_ = false;
  return reply<WaitResponseType>() == WaitResponseType::STOP_WAITING;
}

void StoreClient::stop_waiting() {
  const std::scoped_lock lock(mutex_);
  // The server forgets a wait when its connection closes. The next request opens another.
  if (std::exchange(is_waiting_, false)) socket_.reset();
}

}  // namespace cplab::nccl
