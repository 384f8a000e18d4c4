#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

namespace cplab::nccl {

/// A TCP connection. A call that fails, or makes no progress within its `patience`, throws a MachineError.
class Socket {
 public:
  using Patience = std::chrono::milliseconds;

  /// Tries each of the host's addresses once.
  Socket(const std::string& host, int port);
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  void send(std::span<const uint8_t> bytes, Patience patience) const;
  void receive(std::span<uint8_t> bytes, Patience patience) const;

  /// Returns whether `receive` would get a byte, or an error, at once. A signal may end the wait early.
  bool has_input(Patience patience) const;

 private:
  bool becomes_ready(short event, Patience patience) const;
  void await(short event, Patience patience) const;

  int descriptor_ = -1;
};

}  // namespace cplab::nccl
