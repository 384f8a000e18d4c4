#pragma once

#include <cstdint>
#include <functional>

#include "support/arithmetic.hpp"

namespace cplab {

/// Shares [0, count) among the calling rank's threads, at least `grain` indices to each.
void parallel_for(int64_t count, int64_t grain, const std::function<void(Range)>& body);

}  // namespace cplab
