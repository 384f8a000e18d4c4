#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CPLAB_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define CPLAB_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define CPLAB_UNROLL _Pragma("unroll")
#else
#define CPLAB_UNROLL
#endif

/// The CUDA kernels, written so that a CPU can run the very same code.
///
/// A kernel is a struct of its arguments, with
///
///   kThreads             in a block;
///   Shared               a block's shared memory, which starts out holding rubbish;
///   blocks()             the size of its one-dimensional grid;
///   run(block, shared)   what a block does, as a series of `block.each([&](int thread) { ... })`.
///
/// On a GPU, `each` runs its function on the calling thread and then waits at a barrier. In the tests it is a
/// loop over the threads. So no code outside an `each` may depend on the thread, and within one `each` no
/// thread may read what another writes.
namespace cplab::gpu {

template <class Number>
CPLAB_HOST_DEVICE Number least(Number a, Number b) {
  return a < b ? a : b;
}

/// A pack of 16 bytes, which is the most that one instruction can load or store.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  std::array<T, kSize> values;
};

CPLAB_HOST_DEVICE bool is_aligned(const void* place) {
  return reinterpret_cast<uintptr_t>(place) % 16 == 0;
}

/// Accesses a whole `Unit` at once, at an address in global memory that is aligned for it.
template <class Unit>
CPLAB_HOST_DEVICE Unit load(const void* place) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(place));
  return *static_cast<const Unit*>(place);
#else
  if (reinterpret_cast<uintptr_t>(place) % alignof(Unit) != 0) __builtin_trap();  // As a GPU would.
  Unit unit;
  std::memcpy(static_cast<void*>(&unit), place, sizeof unit);
  return unit;
#endif
}

template <class Unit>
CPLAB_HOST_DEVICE void store(void* place, const Unit& unit) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof unit == sizeof(uint4)) {
    // Left to itself, nvcc splits a pack that was put together value by value into as many stores.
    uint4 bits;
    std::memcpy(&bits, &unit, sizeof bits);
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(place)),
                 "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
                 : "memory");
  } else {
    *static_cast<Unit*>(place) = unit;
  }
#else
  if (reinterpret_cast<uintptr_t>(place) % alignof(Unit) != 0) __builtin_trap();
  std::memcpy(place, &unit, sizeof unit);
#endif
}

/// A table of work items, each of which has the number of its `first_tile`. A short table is passed among the
/// kernel's arguments, which saves an upload that would take as long as a small kernel.
template <class Entry>
struct Table {
  static constexpr int kInline = 8;

  std::array<Entry, kInline> few;
  const Entry* many;  ///< The entries of a long table, in device memory. It is null for a short table.
  int64_t size;
  int64_t tiles;

  CPLAB_HOST_DEVICE const Entry& operator[](int64_t index) const {
    return many != nullptr ? many[index] : few[index];
  }

  /// The index of the entry that has this tile.
  CPLAB_HOST_DEVICE int64_t find(int64_t tile) const {
    int64_t low = 0;
    for (int64_t high = size - 1; low < high;) {
      const int64_t middle = (low + high + 1) / 2;
      if ((*this)[middle].first_tile <= tile) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

}  // namespace cplab::gpu
