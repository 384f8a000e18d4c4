#pragma once

#include <cstdint>
#include <optional>

namespace cplab {

struct LaunchOptions {
  int threads_per_rank = 1;
  double timeout_seconds = 600;          ///< For any one wait.
  std::optional<int64_t> memory_budget;  ///< Bytes for each rank.
  bool pin = false;                      ///< Give each rank its own cores, as far as they go round.
};

}  // namespace cplab
