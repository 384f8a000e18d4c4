#include "runtime/device.hpp"

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <deque>

#include "runtime/memory.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

constexpr int kOldestMajor = 8;

/// Events on the current stream, around each stretch. For compute time the rank has the stream to itself.
class EventStopwatch final : public Stopwatch {
 public:
  explicit EventStopwatch(Timing timing) : takes_turns_(timing == Timing::compute) {}

  void resume() override {
    if (takes_turns_) turn_.lock();
    mark();
  }

  void pause() override {
    mark();
    if (takes_turns_) turn_.unlock();
  }

  double seconds() override {
    if (!marks_.empty()) marks_.back().synchronize();
    double milliseconds = 0;
    for (size_t i = 0; i < marks_.size(); i += 2) milliseconds += marks_[i].elapsed_time(marks_[i + 1]);
    return milliseconds / 1000;
  }

 private:
  void mark() { marks_.emplace_back(cudaEventDefault).record(); }

  bool takes_turns_;
  std::unique_lock<std::mutex> turn_{gpu_turn(), std::defer_lock};
  std::deque<at::cuda::CUDAEvent> marks_;
};

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// The caching allocator tells of each block under its own lock, on the thread that asks for it or frees it.
void meter_allocations() {
  if (const std::string backend = c10::cuda::CUDACachingAllocator::name(); backend != "native") {
    throw MachineError(
        fmt::format("cplab cannot measure memory under PyTorch's {} allocator.\n"
                    "Remove backend:{} from PYTORCH_CUDA_ALLOC_CONF and PYTORCH_ALLOC_CONF.",
                    backend, backend));
  }
  c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker([](const auto& event) {
    using Event = std::decay_t<decltype(event)>;
    if (event.action_ == Event::ALLOC) note_gpu_allocation(event.addr_, static_cast<int64_t>(event.size_));
    if (event.action_ == Event::FREE_REQUESTED) note_gpu_release(event.addr_);
  });
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(c10::DeviceIndex index) : index_(index) {
    at::globalContext().lazyInitDevice(at::kCUDA);
    c10::cuda::set_device(index);
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties_, index));
    if (properties_.major < kOldestMajor) {
      throw MachineError(
          fmt::format("{} has compute capability {}.{}, and cplab's kernels need 8.0 or later.",
                      properties_.name, properties_.major, properties_.minor));
    }
    // TF32 keeps ten bits, and a run that is said to be in float32 is judged as one.
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
    // Otherwise cuBLAS may round the partial sums of a 16-bit product to 16 bits.
    at::globalContext().setAllowBF16ReductionCuBLAS(false);
    at::globalContext().setAllowFP16ReductionCuBLAS(false);
    meter_allocations();
    ballast_ = at::empty({int64_t{2} * properties_.l2CacheSize},
                         at::device(c10::Device(at::kCUDA, index)).dtype(at::kByte));
  }

  c10::Device torch() const override { return {at::kCUDA, index_}; }

  Json describe() const override {
    int driver = 0;
    C10_CUDA_CHECK(cudaDriverGetVersion(&driver));
    return {{"cuda", version_text(CUDART_VERSION)},
            {"hardware",
             {{"gpu",
               {{"name", properties_.name},
                {"capability", fmt::format("{}.{}", properties_.major, properties_.minor)},
                {"memory_bytes", properties_.totalGlobalMem},
                {"driver", version_text(driver)}}}}}};
  }

  void prepare_thread() const override {
    c10::cuda::set_device(index_);
    // A thread's first product would charge cuBLAS's workspace to its rank.
    const Unmetered unmetered;
    at::cuda::getCurrentCUDABlasHandle();
  }

  void synchronise() const override { c10::cuda::getCurrentCUDAStream(index_).synchronize(); }

  std::unique_ptr<Stopwatch> stopwatch(Timing timing) const override {
    return std::make_unique<EventStopwatch>(timing);
  }

  void evict_cache() const override {
    const std::scoped_lock turn(gpu_turn());
    ballast_.zero_();
  }

  int64_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return static_cast<int64_t>(free);
  }

  void release_memory() const override {
    Device::release_memory();
    c10::cuda::CUDACachingAllocator::emptyCache();
  }

  std::optional<AllocatorUse> take_allocator_use() const override {
    namespace allocator = c10::cuda::CUDACachingAllocator;
    constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    const auto stats = allocator::getDeviceStats(index_);
    allocator::resetPeakStats(index_);
    allocator::resetAccumulatedStats(index_);
    return AllocatorUse{stats.reserved_bytes[kAllPools].peak, stats.num_alloc_retries};
  }

 private:
  c10::DeviceIndex index_;
  cudaDeviceProp properties_{};
  at::Tensor ballast_;  // Twice the L2 cache.
};

c10::DeviceIndex choose_gpu(int local_rank) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess || count == 0) {
    throw MachineError(fmt::format(
        "no GPU can be used here. CUDA says: {}.\n"
        "Use --device cpu, or check nvidia-smi and CUDA_VISIBLE_DEVICES; this build needs a driver for CUDA "
        "{}.",
        cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error), CUDART_VERSION / 1000));
  }
  if (count == 1) return 0;  // A launcher may show each process only its own.
  if (local_rank >= count) {
    throw MachineError(
        fmt::format("local rank {} has no GPU, since this host shows {}.\nStart one process for each GPU.",
                    local_rank, count));
  }
  return static_cast<c10::DeviceIndex>(local_rank);
}

}  // namespace

const Device& cuda_device(int local_rank) {
  // Never destroyed: CUDA may be gone by the time that statics are.
  static const auto* const device = new CudaDevice(choose_gpu(local_rank));
  return *device;
}

void Trace::push(const char* name) {
  nvtxRangePushA(name);
}

void Trace::pop() {
  nvtxRangePop();
}

}  // namespace cplab
