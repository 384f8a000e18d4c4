#include "runtime/cpu_caches.hpp"

#include <atomic>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace cplab {
namespace {

constexpr size_t kCacheLineBytes = 64;

#ifdef __x86_64__
/// CLFLUSHOPT works on many lines at once, while the older CLFLUSH waits for each.
bool has_clflushopt() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) != 0 &&
         (features & bit_CLFLUSHOPT) != 0;
}

void flush_line(const char* line) {
  static const bool is_concurrent = has_clflushopt();
  if (is_concurrent) {  // NOLINT(bugprone-branch-clone): the check does not read assembly.
    asm volatile("clflushopt %0" ::"m"(*line));
  } else {
    asm volatile("clflush %0" ::"m"(*line));
  }
}
#elif defined(__aarch64__)
void flush_line(const char* line) {
  asm volatile("dc civac, %0" ::"r"(line) : "memory");
}
#else
void flush_line(const char* /*line*/) {}
#endif

}  // namespace

void flush_from_caches(const void* data, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += kCacheLineBytes)
    flush_line(static_cast<const char*>(data) + offset);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace cplab
