#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace cplab {

/// Thrown out of the allocation that would take a rank past its budget.
class OverBudget : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Counts the live tensor bytes of one rank, on the host or on its GPU. A tensor stays charged to the meter
/// that was current when it was allocated, whichever thread frees it.
class MemoryMeter {
 public:
  explicit MemoryMeter(std::optional<int64_t> budget = std::nullopt, bool on_gpu = false)
      : budget_(budget), on_gpu_(on_gpu) {}

  bool on_gpu() const { return on_gpu_; }

  /// Counts an allocation, or throws OverBudget if it would exceed the budget. The GPU's allocator cannot be
  /// interrupted, so on a GPU the allocation succeeds, and the next `check` throws instead.
  void charge(int64_t bytes);
  void refund(int64_t bytes) { live_ -= bytes; }
  void check() const;

  int64_t live_bytes() const { return live_; }
  int64_t peak_bytes() const { return peak_; }
  void reset_peak() { peak_ = live_.load(); }

 private:
  std::optional<int64_t> budget_;
  bool on_gpu_;
  std::optional<std::string> overrun_;  // On a GPU, only the rank's own thread allocates.
  std::atomic<int64_t> live_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

/// Charges this thread's allocations to `meter` from now on, and returns the previous meter.
std::shared_ptr<MemoryMeter> exchange_meter(std::shared_ptr<MemoryMeter> meter);

/// While this object exists, the thread's allocations are charged to no rank. The harness uses it for its own
/// copies.
class Unmetered {
 public:
  Unmetered() : previous_(exchange_meter(nullptr)) {}
  ~Unmetered() { exchange_meter(std::move(previous_)); }
  Unmetered(const Unmetered&) = delete;
  Unmetered& operator=(const Unmetered&) = delete;

 private:
  std::shared_ptr<MemoryMeter> previous_;
};

/// Routes LibTorch's CPU tensors through the meters and a cache of freed blocks, without which page
/// faults dominate timings. Call it before the first tensor is made. An allocation that the machine
/// has no room for throws a MachineError, rather than wait for the kernel to kill the process.
void install_allocator();

/// A GPU's allocator calls the first on the thread that allocates the block at `address`, and the second on
/// whichever thread frees it.
void note_gpu_allocation(uintptr_t address, int64_t bytes);
void note_gpu_release(uintptr_t address);

/// Removes the cached blocks from the processor's caches, so that no new tensor starts out there.
void flush_freed_blocks();

/// Gives the cached blocks back to the system.
void release_cached_memory();

}  // namespace cplab
