#pragma once

#include "kernels/simd/simd.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

/// The vector type of one instruction set. Only the files that are compiled once for each set include this.
/// They call nothing in the standard library, because the linker keeps one copy of an inline function, which
/// might be the AVX-512 one. For the same reason, each set's functions are in a namespace of their own.
// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace cplab::simd::CPLAB_ISA {

#if defined(__AVX512F__)
inline constexpr int64_t kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int64_t kLanes = 8;
#else
inline constexpr int64_t kLanes = 4;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));
using Quad = float __attribute__((vector_size(4 * sizeof(float))));

inline int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

inline Vector load(const float* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

inline void store(float* to, Vector value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// If the destination is `memory`, `place` must be aligned for a vector.
inline void store(float* place, Vector value, [[maybe_unused]] Destination to) {
#if defined(__AVX512F__)
  if (to == Destination::memory) return _mm512_stream_ps(place, value);
#elif defined(__AVX2__)
  if (to == Destination::memory) return _mm256_stream_ps(place, value);
#endif
  store(place, value);
}

/// A whole vector of a row, starting at `first`.
struct Whole {
  int64_t first;

  Vector of(const float* row) const { return load(row + first); }
  void put(float* row, Vector value, Destination to = Destination::cache) const {
    store(row + first, value, to);
  }
};

/// The last `count` values of a row, which do not fill a vector.
struct Rest {
  int64_t first;
  int64_t count;

  Vector of(const float* row) const {
    Vector value = {};
    __builtin_memcpy(&value, row + first, count * sizeof(float));
    return value;
  }
  void put(float* row, Vector value, Destination /*to*/ = Destination::cache) const {
    __builtin_memcpy(row + first, &value, count * sizeof(float));
  }
};

/// Calls `body` with each Whole vector of a row of n values, and then with the Rest if there is one.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(int64_t n, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= n; first += kLanes) body(Whole{first});
  if (first < n) body(Rest{first, n - first});
}

/// Starts fetching what comes some way after row[t]. Past the row's end that is harmless.
inline void read_ahead(const float* row, int64_t t) {
  constexpr int64_t kDistance = 384;
  __builtin_prefetch(row + t + kDistance);
}

inline Vector broadcast(float value) {
  return value - Vector{};
}

inline float total(Vector value) {
  Quad quads[kLanes / 4];
  __builtin_memcpy(quads, &value, sizeof value);
  for (int64_t i = 1; i < kLanes / 4; ++i) quads[0] += quads[i];
  return (quads[0][0] + quads[0][2]) + (quads[0][1] + quads[0][3]);
}

/// Returns exp(x) to about two units in the last place, with x clamped to [-80, 80]. It writes x as n ln 2 +
/// r with |r| <= ln 2 / 2, sums Taylor's series for exp(r), and puts n into the exponent's bits.
[[gnu::always_inline]] inline Vector exponential(Vector x) {
  constexpr float kWidest = 80;
  constexpr float kRounder = 0x1.8p23F;     // Adding this leaves a number's nearest integer in the low bits.
  constexpr float kLn2High = 0x1.62e4p-1F;  // It has so few bits that its product with n is exact.
  constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  x = x < -kWidest ? broadcast(-kWidest) : x;
  x = x > kWidest ? broadcast(kWidest) : x;
  const Vector rounded = x * 0x1.715476p0F + kRounder;
  const Vector n = rounded - kRounder;
  const Vector r = x - n * kLn2High - n * kLn2Low;
  const Vector series =
      1 + r * (1 + r * (1.F / 2 + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
  using Bits = uint32_t __attribute__((vector_size(sizeof(Vector))));
  return series * __builtin_bit_cast(Vector, (__builtin_bit_cast(Bits, rounded) + 127) << 23);
}

}  // namespace cplab::simd::CPLAB_ISA
// NOLINTEND(modernize-avoid-c-arrays)
