#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace cplab {

/// Why one rank's call can never finish.
struct Stall {
  /// What the peer did instead. An earlier enumerator says more about the cause of a deadlock.
  enum class Peer {
    disagrees,    ///< The peer's matching call is another operation, or has other sizes.
    ended,        ///< The peer returned or threw without making the call.
    is_elsewhere  ///< The peer is stuck in another call, and has not reached this one.
  };

  std::string call;    ///< The stalled call, in the words of CallRecord::describe.
  int64_t number = 0;  ///< The call's position among all the calls of its rank, counted from 1.
  int peer = 0;        ///< The world rank of a peer that the call waits for.
  Peer because = Peer::ended;
  std::string peer_call;  ///< The call that the peer is in. It is empty if the peer has ended.
};

/// Thrown from a wait that can never finish.
class Hang : public std::runtime_error {
 public:
  Hang(const std::string& message, Stall stall) : std::runtime_error(message), stall_(std::move(stall)) {}

  const Stall& stall() const { return stall_; }

 private:
  Stall stall_;
};

}  // namespace cplab
