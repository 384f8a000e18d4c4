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
    disagrees,    ///< Its call in the same place of the group's order is another, or has other sizes.
    ended,        ///< It returned or threw without making the call.
    is_elsewhere  ///< It is stuck in some other call, and has not come to this one.
  };

  std::string call;    ///< As CallRecord describes it.
  int64_t number = 0;  ///< Among all the calls of its rank, from 1.
  int peer = 0;        ///< A world rank that it waits for.
  Peer because = Peer::ended;
  std::string peer_call;  ///< Empty if the peer has ended.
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
