#pragma once

#include <optional>
#include <string>

namespace cplab::processes {

struct Letter {
  int from;
  std::string bytes;
};

/// Carries the harness's own control messages between processes. It is separate from the wire that carries
/// tensors, so it still works when a collective is stuck. Letters from one process to another arrive in
/// order. No call waits for a peer, and only one thread may call at a time. A mailbox that can reach no peer
/// at all throws.
class Mailbox {
 public:
  static constexpr size_t kLongestLetter = size_t{4} << 20;

  virtual ~Mailbox() = default;

  virtual void send(int to, std::string bytes) = 0;
  virtual std::optional<Letter> receive() = 0;

  /// The library's first error about a peer, if there has been one. Such an error is not thrown, because the
  /// mailbox can still reach the other peers.
  virtual std::optional<std::string> peer_error() const { return std::nullopt; }

  /// Every process calls this last of all. It may wait for the others.
  virtual void close() = 0;
};

}  // namespace cplab::processes
