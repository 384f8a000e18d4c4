#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/names.hpp"

namespace cplab {

enum class Operation { exchange, all_gather, reduce_scatter, all_to_all, all_reduce, all_reduce_max };
inline Names names_of(Operation /*tag*/) {
  return {"exchange", "all_gather", "reduce_scatter", "all_to_all", "all_reduce", "all_reduce_max"};
}

struct CallRecord {
  Operation operation;
  std::string group;
  std::vector<int64_t> shape;  ///< Of the first tensor sent, or else of the first received.
  int64_t sent_bytes;          ///< To other ranks; for a reduction, what a ring would send.

  std::string describe() const;  ///< "all_reduce [4, 8] on cp"
};

/// Every call that one rank has started, in order.
struct CallLog {
  std::vector<CallRecord> calls;
  double transport_cpu_seconds = 0;  ///< Processor time spent waiting and copying, which is not compute.

  int64_t sent_bytes() const;
};

}  // namespace cplab
