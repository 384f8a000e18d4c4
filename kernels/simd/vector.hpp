#pragma once

#include <numbers>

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

/// `count` values at the end of a row, which need not fill a vector.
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

/// Calls `body` with arrays of places that together cover a row of n values. Most have four places.
template <class Body>
[[gnu::always_inline]] inline void for_several_vectors(int64_t n, const Body& body) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= n; first += 4 * kLanes) {
    const Whole places[] = {{first}, {first + kLanes}, {first + 2 * kLanes}, {first + 3 * kLanes}};
    body(places);
  }
  for (; first < n; first += kLanes) {
    const Rest places[] = {{first, least(kLanes, n - first)}};
    body(places);
  }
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

/// Replaces each vector x by exp(x), to about two units in the last place, with x clamped to [-80, 80]. It
/// writes x as n ln 2 + r with |r| <= ln 2 / 2, sums Taylor's series for exp(r), and puts n into the
/// exponent's bits.
///
/// Each step depends on the one before, so several vectors go through the steps side by side to keep the core
/// busy.
template <int64_t Count>
[[gnu::always_inline]] inline void exponentiate(Vector (&x)[Count]) {
  constexpr float kWidest = 80;
  // Adding this leaves n, with the exponent's bias, in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  // The high part of ln 2 has so few bits that its product with n is exact.
  constexpr float kLn2High = 45'426.F / 65'536;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  constexpr float kSeries[] = {1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1};
  using Bits = uint32_t __attribute__((vector_size(sizeof(Vector))));
  Vector rounded[Count];
  Vector sums[Count];
  for (Vector& value : x) value = value < -kWidest ? broadcast(-kWidest) : value;
  for (Vector& value : x) value = value > kWidest ? broadcast(kWidest) : value;
  for (int64_t i = 0; i < Count; ++i) rounded[i] = x[i] * std::numbers::log2e_v<float> + kRounder;
  for (int64_t i = 0; i < Count; ++i) x[i] -= (rounded[i] - kRounder) * kLn2High;
  for (int64_t i = 0; i < Count; ++i) x[i] -= (rounded[i] - kRounder) * kLn2Low;
  for (Vector& sum : sums) sum = broadcast(1.F / 720);
  for (const float coefficient : kSeries) {
    for (int64_t i = 0; i < Count; ++i) sums[i] = sums[i] * x[i] + coefficient;
  }
  for (int64_t i = 0; i < Count; ++i)
    x[i] = sums[i] * __builtin_bit_cast(Vector, __builtin_bit_cast(Bits, rounded[i]) << 23);
}

}  // namespace cplab::simd::CPLAB_ISA
// NOLINTEND(modernize-avoid-c-arrays)
