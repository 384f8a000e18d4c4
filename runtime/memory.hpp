#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>

namespace cplab {

/// Thrown out of the allocation that would take a rank past its budget.
class OverBudget : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Counts the live tensor bytes of one rank. A tensor stays charged to the meter that was current when
/// it was allocated, whichever thread frees it.
class MemoryMeter {
 public:
  explicit MemoryMeter(std::optional<int64_t> budget = std::nullopt) : budget_(budget) {}

  void charge(int64_t bytes);
  void refund(int64_t bytes) { live_ -= bytes; }

  int64_t live_bytes() const { return live_; }
  int64_t peak_bytes() const { return peak_; }
  void reset_peak() { peak_ = live_.load(); }

 private:
  std::optional<int64_t> budget_;
  std::atomic<int64_t> live_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

/// Charges this thread's allocations to `meter` from now on, and returns the meter before it.
std::shared_ptr<MemoryMeter> exchange_meter(std::shared_ptr<MemoryMeter> meter);

/// While this lives, the thread's allocations are charged to no rank: for the harness's own copies.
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

/// Gives the cached blocks back to the system.
void release_cached_memory();

}  // namespace cplab
