#include "runtime/parallel.hpp"

#include <ATen/Parallel.h>

#include <algorithm>

namespace cplab {

// at::parallel_for is a header template that runs serially unless its caller is compiled with OpenMP.
// This is the one file that is.
void parallel_for(int64_t count, int64_t grain, const std::function<void(Range)>& body) {
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) { body({begin, end - begin}); });
}

ThreadCount::ThreadCount(int count) : before_(at::get_num_threads()) {
  at::set_num_threads(count);
}

ThreadCount::~ThreadCount() {
  at::set_num_threads(before_);
}

ThreadCount ThreadCount::for_sequences_of(int64_t tokens) {
  constexpr int64_t kTokensPerThread = 4096;
  return ThreadCount(
      static_cast<int>(std::clamp<int64_t>(tokens / kTokensPerThread, 1, at::get_num_threads())));
}

}  // namespace cplab
