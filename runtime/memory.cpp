#include "runtime/memory.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "runtime/cpu_caches.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"
#include "support/machine.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kSmallestCached = int64_t{32} << 10;  // Below this, malloc's own cache is faster.
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kHugePageBytes = int64_t{2} << 20;
constexpr int64_t kRoomCheckBytes = int64_t{64} << 20;

/// Sits just before a tensor's data, so that the data pointer is all that freeing needs.
struct alignas(kAlignment) Header {
  std::shared_ptr<MemoryMeter> meter;
  int64_t bytes;
  int64_t capacity;
  int64_t stagger;  ///< How far into its block the header is.
};

thread_local std::shared_ptr<MemoryMeter> current_meter;

/// Returns where the next large tensor starts within its block. If all started at the same place in a page,
/// the operands of an elementwise loop would fall into the same set of the L1 cache at every step, and for
/// some pairs of addresses that slows the loop by a third.
int64_t next_stagger() {
  constexpr int64_t kStep = 5 * kAlignment;
  thread_local int64_t count = 0;
  return count++ * kStep % kPageBytes;
}

/// Mapped blocks, kept by capacity once they are freed.
class BlockCache {
 public:
  /// Eight sizes to each doubling, so that near misses share a block and at most an eighth is wasted.
  static int64_t capacity_for(int64_t bytes) {
    return round_up(bytes, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes))) / 8);
  }

  void* take(int64_t capacity) {
    const std::scoped_lock lock(mutex_);
    // The block freed last is the likeliest to be in the processor's cache.
    if (const auto [first, last] = blocks_.equal_range(capacity); first != last) {
      cached_bytes_ -= capacity;
      return blocks_.extract(std::prev(last)).mapped().data;
    }
    make_room(capacity);
    void* block = map_block(capacity);
    if (block == MAP_FAILED) {  // The cached blocks count against a ulimit too.
      unmap_all();
      block = map_block(capacity);
    }
    if (block == MAP_FAILED) throw_out_of_memory(capacity);
    madvise(block, capacity, MADV_HUGEPAGE);
    return block;
  }

  void give(void* block, int64_t capacity) {
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(capacity, Block{block});
    cached_bytes_ += capacity;
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    for (auto& [capacity, block] : blocks_) {
      if (std::exchange(block.is_in_caches, false)) flush_from_caches(block.data, capacity);
    }
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    unmap_all();
  }

  /// `reserve` is how much had to stay free besides the tensor's `bytes`.
  [[noreturn]] static void throw_out_of_memory(int64_t bytes, int64_t reserve = 0) {
    const auto size = [](int64_t count) { return format_bytes(static_cast<double>(count)); };
    const FreeMemory free = free_memory();
    throw MachineError(
        fmt::format("out of memory: a tensor needs {}{}, and {} is free.{}\nUse a shorter or narrower input.",
                    size(bytes), reserve > 0 ? " on top of a reserve of " + size(reserve) : "",
                    size(free.bytes), free.limit_sentence()));
  }

 private:
  struct Block {
    void* data;
    bool is_in_caches = true;
  };

  /// A large block starts on a huge page. Otherwise both its ends would be in small pages, which would slow a
  /// shard down more than a whole sequence.
  static void* map_block(int64_t capacity) {
    const int64_t spare = capacity >= kHugePageBytes ? kHugePageBytes : 0;
    void* const mapped =
        mmap(nullptr, capacity + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED || spare == 0) return mapped;
    const auto before = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes);
    char* const block = static_cast<char*>(mapped) + before;
    if (before > 0) munmap(mapped, before);
    munmap(block + capacity, spare - before);
    return block;
  }

  /// Linux grants more memory than it has, and later kills the process that uses it. So after every
  /// kRoomCheckBytes of new blocks this looks at what is free, and drops the cache or throws in good time.
  void make_room(int64_t capacity) {
    mapped_since_check_ += capacity;
    if (mapped_since_check_ < kRoomCheckBytes) return;
    mapped_since_check_ = 0;
    const int64_t needed = capacity + kRoomCheckBytes;
    if (free_memory_bytes() >= needed + cached_bytes_) return;
    unmap_all();
    if (free_memory_bytes() < needed) throw_out_of_memory(capacity, kRoomCheckBytes);
  }

  void unmap_all() {
    for (const auto& [capacity, block] : blocks_) munmap(block.data, capacity);
    blocks_.clear();
    cached_bytes_ = 0;
  }

  std::mutex mutex_;
  std::multimap<int64_t, Block> blocks_;
  int64_t cached_bytes_ = 0;
  int64_t mapped_since_check_ = 0;
};

/// Never destroyed: LibTorch's own statics free tensors after ours are gone.
BlockCache& block_cache() {
  static auto* const cache = new BlockCache;
  return *cache;
}

void free_data(void* data) {
  if (data == nullptr) return;
  Header* header = static_cast<Header*>(data) - 1;
  const int64_t capacity = header->capacity;
  void* const block = reinterpret_cast<char*>(header) - header->stagger;
  if (header->meter) header->meter->refund(header->bytes);
  std::destroy_at(header);
  if (capacity < kSmallestCached) {
    std::free(block);
  } else {
    block_cache().give(block, capacity);
  }
}

class MeteredAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    if (size == 0) return {nullptr, nullptr, free_data, c10::DeviceType::CPU};
    const auto bytes = static_cast<int64_t>(size);
    int64_t capacity = round_up(bytes, kAlignment) + kAlignment;
    const int64_t stagger = capacity >= kSmallestCached ? next_stagger() : 0;
    if (capacity >= kSmallestCached) capacity = BlockCache::capacity_for(capacity + kPageBytes);

    // The charge comes first: a tensor past both the budget and the machine's memory is over the budget.
    const std::shared_ptr<MemoryMeter> meter =
        current_meter && !current_meter->on_gpu() ? current_meter : nullptr;
    if (meter) meter->charge(bytes);
    auto refund = c10::make_scope_exit([&] {
      if (meter) meter->refund(bytes);
    });
    void* block =
        capacity < kSmallestCached ? std::aligned_alloc(kAlignment, capacity) : block_cache().take(capacity);
    if (block == nullptr) BlockCache::throw_out_of_memory(bytes);
    refund.release();
    auto* header = new (static_cast<char*>(block) + stagger) Header{meter, bytes, capacity, stagger};
    return {header + 1, header + 1, free_data, c10::DeviceType::CPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_data; }

  void copy_data(void* target, const void* source, size_t count) const override {
    default_copy_data(target, source, count);
  }
};

/// Who is charged for each block on the GPU.
struct GpuCharges {
  std::mutex mutex;
  std::map<uintptr_t, std::pair<std::shared_ptr<MemoryMeter>, int64_t>> by_address;
};

GpuCharges& gpu_charges() {
  static auto* const charges = new GpuCharges;
  return *charges;
}

}  // namespace

void MemoryMeter::charge(int64_t bytes) {
  const int64_t live = live_ += bytes;
  if (budget_ && live > *budget_ && !overrun_) {
    std::string overrun = fmt::format(
        "allocating {} with {} in use goes over the budget of {}", format_bytes(static_cast<double>(bytes)),
        format_bytes(static_cast<double>(live - bytes)), format_bytes(static_cast<double>(*budget_)));
    if (!on_gpu_) {
      refund(bytes);
      throw OverBudget(overrun);
    }
    overrun_ = std::move(overrun);
  }
  for (int64_t peak = peak_; live > peak && !peak_.compare_exchange_weak(peak, live);) {
  }
}

void MemoryMeter::check() const {
  if (overrun_) throw OverBudget(*overrun_);
}

void note_gpu_allocation(uintptr_t address, int64_t bytes) {
  if (!current_meter || !current_meter->on_gpu()) return;
  current_meter->charge(bytes);
  const std::scoped_lock lock(gpu_charges().mutex);
  gpu_charges().by_address[address] = {current_meter, bytes};
}

void note_gpu_release(uintptr_t address) {
  const std::scoped_lock lock(gpu_charges().mutex);
  if (const auto charge = gpu_charges().by_address.extract(address))
    charge.mapped().first->refund(charge.mapped().second);
}

std::shared_ptr<MemoryMeter> exchange_meter(std::shared_ptr<MemoryMeter> meter) {
  return std::exchange(current_meter, std::move(meter));
}

void install_allocator() {
  static auto* const allocator = new MeteredAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

void flush_freed_blocks() {
  block_cache().flush();
}

void release_cached_memory() {
  block_cache().release();
}

}  // namespace cplab
