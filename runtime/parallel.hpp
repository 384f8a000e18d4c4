#pragma once

#include <cstdint>
#include <functional>

#include "support/arithmetic.hpp"

namespace cplab {

/// Shares [0, count) among the calling rank's threads, at least `grain` indices to each.
void parallel_for(int64_t count, int64_t grain, const std::function<void(Range)>& body);

/// While this lives, LibTorch uses `count` threads, here and in each thread that is started.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ~ThreadCount();
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

  /// For work outside the ranks on sequences of up to `tokens`. Short ones make small operations, for which
  /// threads mostly spin; on a busy machine that is many times slower than one thread.
  static ThreadCount for_sequences_of(int64_t tokens);

 private:
  int before_;
};

}  // namespace cplab
