#pragma once

#include "kernels/simd/simd.hpp"

/// The arguments of Mamba-2's vector loops. Its tensors have a row for each token.
// NOLINTBEGIN(modernize-avoid-c-arrays): the loops may call nothing in the standard library.
namespace cplab::simd {

/// The earlier tokens that Mamba's convolution sees.
inline constexpr int64_t kLags = 3;

/// Neighbouring tokens of one chunk, in contiguous rows of `channels` values.
struct TokenTile {
  const float* in;
  const float* before[kLags];  ///< The rows just before `in`, with the earliest first.
  const float* weights;        ///< [kLags + 2, channels]: the taps, earliest token first, and then the bias.
  int64_t tokens;
  int64_t channels;
};

struct TokenTileGrads {
  const float* out;  ///< The gradient of the tile's output, and of `later` more tokens.
  int64_t later;     ///< How many of the kLags tokens after the tile are in its chunk.
  float* in;
  float* before[kLags];  ///< A null row is not written.
  float* weights;        ///< The tile's terms are added to these.
  float* scratch;        ///< Room for kLags + 1 rows.
};

/// The most tokens in one block of the scan.
inline constexpr int64_t kScanTokens = 64;

/// The scan's matrices have a multiple of this many columns, which is two vectors of any instruction set.
inline constexpr int64_t kScanColumns = 32;

/// A scratch matrix has this many unused values after each row, so that its rows fall into different sets of
/// the L1 cache.
inline constexpr int64_t kRowGap = kLine;

/// Returns how many values of scratch the scan needs. It holds five matrices of [state size, tokens], four of
/// [tokens, tokens], one of [dim, tokens] and four of [tokens, dim].
constexpr int64_t scan_scratch_size(int64_t padded_dim, int64_t state_size) {
  return (5 * state_size + 4 * kScanTokens + padded_dim) * (kScanTokens + kRowGap) +
         4 * kScanTokens * (padded_dim + kRowGap);
}

/// One block of tokens, for some heads that share B and C. Each pointer is to the first of those heads, at
/// the block's first token.
struct ScanBlock {
  int64_t tokens;
  int64_t heads;
  int64_t dim;
  int64_t padded_dim;  ///< `dim`, rounded up to a multiple of kScanColumns.
  int64_t state_size;
  int64_t all_heads;  ///< The heads in one token of x, y, dt and log_decay.
  int64_t bc_stride;  ///< The values in one token of bc.

  const float* x;
  const float* bc;
  const float* dt;
  const float* log_decay;
  const float* skip;
  float* y;
  Destination to;  ///< Where y, the saved states and the gradient of x go.

  float* states;   ///< [heads, state_size, padded_dim + kRowGap], with zeros in the padding.
  float* saved;    ///< [heads, state_size, padded_dim]: the states before the block. It may be null.
  float* scratch;  ///< It must start out as zeros.
};

/// These have the strides of the tensors that they are the gradients of.
struct ScanBlockGrads {
  float* x;
  float* bc;
  float* dt;
  float* log_decay;
  double* skip;  ///< The block's terms are added to these.
};

}  // namespace cplab::simd
// NOLINTEND(modernize-avoid-c-arrays)
