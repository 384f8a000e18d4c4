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

struct CallRecord {
  Operation operation;
  std::string group;
  std::vector<int64_t> shape;  ///< Of the first tensor sent, or else of the first received.
  int64_t sent_bytes;          ///< To other ranks; for a reduction, what a ring would send.

  int64_t received_bytes;  ///< Likewise.
  int64_t hops;            ///< Messages that must follow one another, for a collective on a ring.

  std::string describe() const;  ///< "all_reduce [4, 8] on cp"
};

/// When a call was started, and from when until when it was waited for.
struct CallTimes {
  double started = 0;
  double awaited = 0;
  double finished = 0;
};

/// Every call that one rank has started, in order.
struct CallLog {
  std::vector<CallRecord> calls;
  Stopwatch* compute_clock = nullptr;  ///< If the rank has one running, every wait pauses it.

  /// While it has one, `times` gets an entry for each call.
  std::function<double()> clock;
  std::vector<CallTimes> times;

  int64_t sent_bytes() const;
};

}  // namespace cplab
