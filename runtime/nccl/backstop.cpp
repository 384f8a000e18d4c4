#include "runtime/nccl/backstop.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <string>

#include "runtime/processes/watchdog.hpp"

namespace cplab::nccl {

double backstop_seconds(double timeout_seconds) {
  return processes::start_up_seconds(timeout_seconds) + 5;
}

void set_backstop_variables(double timeout_seconds) {
  // torchrun asks for 1, under which a failed call aborts the process. Under 2 it aborts only the
  // communicator.
  setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "2", /*overwrite=*/1);
  // By default it lingers before that, for a dump of its own.
  setenv("TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC", "250", /*overwrite=*/0);

  // PyTorch's heartbeat monitor aborts the process when PyTorch's watchdog has been stuck for this long. The
  // limit is never put below PyTorch's default, and PyTorch turns it into milliseconds in an int.
  constexpr int kDefaultHeartbeat = 480;
  const int heartbeat = std::clamp(static_cast<int>(std::ceil(backstop_seconds(timeout_seconds))),
                                   kDefaultHeartbeat, INT_MAX / 1000);
  setenv("TORCH_NCCL_HEARTBEAT_TIMEOUT_SEC", std::to_string(heartbeat).c_str(), /*overwrite=*/0);
}

}  // namespace cplab::nccl
