#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <mutex>
#include <optional>

#include "runtime/nccl/socket.hpp"

namespace cplab::nccl {

/// A client of PyTorch's TCPStore server that uses only the requests of PyTorch 2.2.
///
/// The server is often inside the user's torchrun, which may be older than cplab's LibTorch, and a server
/// closes the connection on a request that it does not know. LibTorch's own client cannot be used: it opens
/// with a ping, which servers before 2.5 lack. It also has no way to wait for a key without blocking.
class StoreClient final : public c10d::Store {
 public:
  using Bytes = std::vector<uint8_t>;
  using Keys = std::vector<std::string>;

  /// Keeps trying to connect until `timeout` has passed, since the server may not have started yet. Every
  /// failure of this class is a MachineError.
  StoreClient(std::string host, int port, std::chrono::milliseconds timeout);

  c10::intrusive_ptr<Store> clone() override;
  void set(const std::string& key, const Bytes& value) override;

  /// Use this, and not `set`, for a value of more than a few kB. It sends the value in pieces, so the key
  /// exists before the value is whole.
  void append(const std::string& key, const Bytes& value) override;

  Bytes get(const std::string& key) override;
  int64_t add(const std::string& key, int64_t value) override;
  bool deleteKey(const std::string& key) override;
  bool check(const Keys& keys) override;
  int64_t getNumKeys() override;
  void wait(const Keys& keys) override { wait(keys, timeout_); }
  void wait(const Keys& keys, const std::chrono::milliseconds& timeout) override;

  /// Returns whether all `keys` exist within `patience`, which may be zero. If they do not, the request stays
  /// with the server, so asking again sends nothing. Until the answer is true, the only calls allowed are
  /// this one, with the same keys, and `stop_waiting`.
  bool appear(const Keys& keys, std::chrono::milliseconds patience);
  void stop_waiting();

 private:
  void open();

  /// Waits until the server has dealt with every request so far, by asking how many keys it has.
  int64_t synchronise();

  template <class... Fields>
  void request(const Fields&... fields);

  template <class Number>
  Number reply();

  std::string host_;
  int port_;
  std::recursive_mutex mutex_;  // PyTorch's monitoring threads use the store too.
  std::optional<Socket> socket_;
  size_t unanswered_ = 0;  // The bytes sent since the last reply.
  bool is_waiting_ = false;
};

}  // namespace cplab::nccl
