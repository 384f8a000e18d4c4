#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "runtime/stopwatch.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// What a GPU's caching allocator has done over some time.
struct AllocatorUse {
  int64_t reserved_bytes;  ///< The most that it held, in live tensors and cached blocks together.
  int64_t retries;         ///< How often it had to wait for the GPU and empty its cache to get a block.
};

/// The CPU or GPU on which ranks compute. The default methods suit a synchronous device, whose work is done
/// by the time that a call returns.
class Device {
 public:
  virtual ~Device() = default;

  virtual c10::Device torch() const = 0;
  bool is_cpu() const { return torch().is_cpu(); }

  /// Returns the fields that describe this device in a report's environment.
  virtual Json describe() const { return Json::object(); }

  /// Each thread calls this once, before it first uses the device.
  virtual void prepare_thread() const {}

  /// Waits for the queued work, and throws any error that it met.
  virtual void synchronise() const {}

  virtual std::unique_ptr<Stopwatch> stopwatch(Timing timing) const;

  /// Flushes the device's cache, so that a timed step does not find the previous step's data there.
  virtual void evict_cache() const {}

  virtual int64_t free_bytes() const;

  /// Gives freed blocks back to the system.
  virtual void release_memory() const;

  /// Returns what the caching allocator has done since the previous call, if the device has one.
  virtual std::optional<AllocatorUse> take_allocator_use() const { return std::nullopt; }
};

const Device& cpu_device();

/// Returns the GPU for the process with this rank on its host. If there is none, it throws a MachineError
/// that says what is missing.
const Device& cuda_device(int local_rank);

/// Thread ranks share one GPU and one stream, so work runs in the order in which it is enqueued. A rank that
/// holds this mutex has the stream to itself, which lets its compute be timed apart from the other ranks'.
std::mutex& gpu_turn();

/// Thread ranks that are timed on the same cores take turns, and a rank locks this exclusively for its turn.
/// Work that belongs to no rank's compute time, such as copying a message, takes a shared lock.
std::shared_mutex& cpu_turn();

}  // namespace cplab
