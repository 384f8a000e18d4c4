#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/call_log.hpp"
#include "runtime/spawn_options.hpp"
#include "support/json_text.hpp"

namespace cplab {
struct Rank;
}

namespace cplab::bench {

/// One rank's step, in seconds from the moment that the ranks set out. Between its waits it computes.
struct Timeline {
  struct Call {
    std::string name;
    int64_t bytes;  ///< Sent or received, whichever is more.
    int64_t hops;
    CallTimes times;
  };

  int rank = 0;
  double begin = 0;
  double end = 0;
  std::vector<Call> calls;  ///< In the order in which they were started.

  double waiting() const;
};

/// Runs one more step of a rehearsed row, or two if it `warms_up`. Each reading of the clock waits for the
/// rank's GPU.
std::vector<Timeline> record_timelines(int ranks, const SpawnOptions& options, bool warms_up,
                                       const std::function<void(const Rank&)>& step);

Json timelines_json(const std::vector<Timeline>& timelines);

}  // namespace cplab::bench
