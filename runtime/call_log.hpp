#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/stopwatch.hpp"
#include "support/names.hpp"

namespace cplab {

enum class Operation {
  exchange,
  all_gather,
  reduce_scatter,
  all_to_all,
  all_reduce,
  all_reduce_max,
  barrier
};
inline Names names_of(Operation /*tag*/) {
  return {"exchange",   "all_gather",     "reduce_scatter", "all_to_all",
          "all_reduce", "all_reduce_max", "barrier"};
}

/// What one communication call of one rank moves, without its tensors.
struct CallRecord {
  Operation operation;
  std::string group;
  std::vector<int64_t> shape;  ///< The shape of the first tensor sent or, if none is, of the first received.
  /// Bytes sent to other ranks. For a reduction, this is what a ring algorithm would send.
  int64_t sent_bytes;

  int64_t received_bytes;  ///< Bytes received from other ranks, counted like `sent_bytes`.
  int64_t hops;            ///< How many messages must follow one another if the call runs on a ring.

  std::string describe() const;  ///< "all_reduce [4, 8] on cp"
};

/// When a call was started, when the wait for it began, and when that wait ended.
struct CallTimes {
  double started = 0;
  double awaited = 0;
  double finished = 0;
};

/// Every call that one rank has started, in order.
struct CallLog {
  std::vector<CallRecord> calls;
  Stopwatch* compute_clock = nullptr;  ///< If this is set, every wait for a call pauses it.

  /// While `clock` is set, `times` gets an entry for each call.
  std::function<double()> clock;
  std::vector<CallTimes> times;

  int64_t sent_bytes() const;
};

}  // namespace cplab
