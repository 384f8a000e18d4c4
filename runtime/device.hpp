#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <mutex>

#include "runtime/stopwatch.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// Where ranks compute. The defaults suit a device whose work is done by the time that a call returns.
class Device {
 public:
  virtual ~Device() = default;

  virtual c10::Device torch() const = 0;
  bool is_cpu() const { return torch().is_cpu(); }

  /// Its part of a report's environment.
  virtual Json describe() const { return Json::object(); }

  /// Comes before a thread's first use of the device.
  virtual void prepare_thread() const {}

  /// Waits for the queued work, and throws any error that it met.
  virtual void synchronise() const {}

  virtual std::unique_ptr<Stopwatch> stopwatch(Timing timing) const;

  /// Keeps a timed step from finding the last one's data in a cache that is large enough to hold it all.
  virtual void evict_cache() const {}

  virtual int64_t free_bytes() const;

  /// Gives freed blocks back to the system.
  virtual void release_memory() const;
};

const Device& cpu_device();

/// The GPU of the process with this rank on its host. Throws a MachineError that says what is missing.
const Device& cuda_device(int local_rank);

/// Thread ranks share one GPU and one stream, so work runs in the order in which it is queued. Whoever holds
/// this has the stream alone: that is how one rank's compute is timed.
std::mutex& gpu_turn();

}  // namespace cplab
