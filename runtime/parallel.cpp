#include "runtime/parallel.hpp"

#include <ATen/Parallel.h>

namespace cplab {

// at::parallel_for is a header template that runs serially unless its caller is compiled with OpenMP.
// This is the one file that is.
void parallel_for(int64_t count, int64_t grain, const std::function<void(Range)>& body) {
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) { body({begin, end - begin}); });
}

}  // namespace cplab
