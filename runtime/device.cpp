#include "runtime/device.hpp"

#include "runtime/memory.hpp"
#include "support/machine.hpp"

namespace cplab {
namespace {

class HostStopwatch final : public Stopwatch {
 public:
  explicit HostStopwatch(Timing timing) : now_(timing == Timing::wall ? wall_seconds : thread_cpu_seconds) {}

  void resume() override { start_ = now_(); }
  void pause() override { total_ += now_() - start_; }
  double seconds() override { return total_; }

 private:
  double (*now_)();
  double start_ = 0;
  double total_ = 0;
};

class Cpu final : public Device {
 public:
  c10::Device torch() const override { return c10::kCPU; }
};

}  // namespace

std::unique_ptr<Stopwatch> Device::stopwatch(Timing timing) const {
  return std::make_unique<HostStopwatch>(timing);
}

int64_t Device::free_bytes() const {
  return free_memory_bytes();
}

void Device::release_memory() const {
  release_cached_memory();
}

const Device& cpu_device() {
  static const Cpu cpu;
  return cpu;
}

std::shared_mutex& cpu_turn() {
  static std::shared_mutex turn;
  return turn;
}

std::mutex& gpu_turn() {
  static std::mutex turn;
  return turn;
}

}  // namespace cplab
