#pragma once

#include "support/names.hpp"

namespace cplab {

/// What a stopwatch measures. `wall` is the time that a user would wait. With more ranks than cores or GPUs,
/// that says nothing about scaling. `compute` therefore counts only the time in which a processor works for
/// the rank, and leaves out communication.
enum class Timing { wall, compute };
inline Names names_of(Timing /*tag*/) {
  return {"wall", "compute"};
}

/// Adds up the intervals in which one rank works. It starts out paused.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  virtual void resume() = 0;
  virtual void pause() = 0;

  /// Returns the total, after waiting for any timed work that is still enqueued. Call it while paused.
  virtual double seconds() = 0;
};

}  // namespace cplab
