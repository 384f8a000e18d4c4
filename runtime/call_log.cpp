#include "runtime/call_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace cplab {

std::string CallRecord::describe() const {
  if (operation == Operation::barrier) return "barrier on " + group;
  return fmt::format("{} [{}] on {}", name_of(operation), fmt::join(shape, ", "), group);
}

int64_t CallLog::sent_bytes() const {
  int64_t total = 0;
  for (const CallRecord& call : calls) total += call.sent_bytes;
  return total;
}

}  // namespace cplab
