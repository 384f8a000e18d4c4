#pragma once

#include "support/names.hpp"

namespace cplab {

/// `wall` is what a user would wait. With more ranks than cores or GPUs that says nothing about scaling, so
/// `compute` takes only the time in which a processor works for the rank, and none in the transport.
enum class Timing { wall, compute };
inline Names names_of(Timing /*tag*/) {
  return {"wall", "compute"};
}

/// Adds up stretches of one rank's work. It starts out paused.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  virtual void resume() = 0;
  virtual void pause() = 0;

  /// While paused. Waits for any of that work that is still queued.
  virtual double seconds() = 0;
};

}  // namespace cplab
