#pragma once

#include <cstdint>

/// The inner loops that LibTorch does badly, on float32 rows that mostly sit in the L1 cache.
/// primitives.cpp is compiled once for each instruction set; dispatch.hpp picks one at run time.
namespace cplab::simd {

/// Scratch rows are padded to a multiple of this, so that the heavy loops have no tails.
inline constexpr int64_t kBlock = 128;

/// The side of the square matrices below.
inline constexpr int64_t kSide = 16;

struct Primitives {
  const char* name;

  /// out[t] = a[t] * b[t] for t < n.
  void (*multiply)(float* out, const float* a, const float* b, int64_t n);

  /// out[t] = keep * out[t] + add * in[t] for t < n.
  void (*blend)(float* out, float keep, const float* in, float add, int64_t n);

  /// out[t] = sum over j < k of taps[j] * in[t + j], for t < n, a multiple of kBlock.
  void (*correlate)(float* out, const float* in, const float* taps, int64_t k, int64_t n);

  /// sums[j] += sum over t < n of weights[t] * in[t + j], for j < k: the gradient of `correlate`'s taps.
  /// n is a multiple of kBlock, and `in` is readable for kBlock values past the last one used.
  void (*sum_lags)(double* sums, const float* in, const float* weights, int64_t k, int64_t n);

  /// out = in x matrix, or out += that. Both are n values in rows of kSide; n is a multiple of kBlock.
  void (*multiply_rows)(float* out, const float* in, const float* matrix, int64_t n, bool accumulate);

  /// sums += transpose(a) x b, for a and b of n values in rows of kSide.
  void (*sum_outer)(double* sums, const float* a, const float* b, int64_t n);

  /// The diagonal of that alone, in kSide sums.
  void (*sum_products)(double* sums, const float* a, const float* b, int64_t n);

  /// For each of `count` rows of kSide values, `step` values apart: swaps the row for `state`, and sets
  /// state = decay * state + the old row.
  void (*scan)(float* rows, int64_t count, int64_t step, double* state, const double* decay);
};

}  // namespace cplab::simd
