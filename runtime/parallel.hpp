#pragma once

#include <cstdint>
#include <functional>

#include "support/arithmetic.hpp"

namespace cplab {

/// Splits [0, count) among the calling rank's threads, giving each at least `grain` indices.
void parallel_for(int64_t count, int64_t grain, const std::function<void(Range)>& body);

/// While this object exists, LibTorch uses `count` threads, both in this thread and in each new one.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ~ThreadCount();
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;

  /// Chooses the thread count for work outside the ranks on sequences of up to `tokens` tokens. Short
  /// sequences get one thread: their operations are so small that more threads mostly spin, which on a busy
  /// machine is many times slower.
  static ThreadCount for_sequences_of(int64_t tokens);

 private:
  int before_;
};

}  // namespace cplab
