#include "kernels/mamba/convolution.hpp"
#include "kernels/mamba/token_rows.hpp"
#include "kernels/simd/dispatch.hpp"
#include "kernels/simd/mamba.hpp"

namespace cplab {
namespace {

using token_rows::row_of;

static_assert(simd::kLags == kMambaTaps - 1);

/// Cuts the chunks into tiles of tokens. Each tile has its own sums for the weights' gradients, so that no
/// float32 sum runs over many terms, and the result does not depend on the number of threads.
class TokenTiles {
 public:
  struct Place {
    Chunk chunk;
    Range halo;
    int64_t first;  ///< The tile's first token, in the chunk.

    int64_t slot() const { return chunk.offset + first; }

    /// Returns the halo's row for the token `lag` before the tile, or null if the halo does not have it.
    float* halo_row(const at::Tensor& rows, int64_t lag) const {
      return first == 0 && lag <= halo.count ? row_of(rows, halo.end() - lag) : nullptr;
    }
  };

  TokenTiles(const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
             const std::vector<Range>& halos)
      : tensors_(&tensors), zeros_(at::zeros({tensors.in.size(1)}, at::kFloat)) {
    for (size_t i = 0; i < chunks.size(); ++i) {
      for (int64_t first = 0; first < chunks[i].tokens; first += kTileTokens)
        places_.push_back({chunks[i], halos.empty() ? Range{} : halos.at(i), first});
    }
  }

  int64_t count() const { return std::ssize(places_); }
  const Place& place(int64_t index) const { return places_[index]; }

  simd::TokenTile tile(int64_t index) const {
    const Place& at = places_[index];
    simd::TokenTile tile{.in = row_of(tensors_->in, at.slot()),
                         .weights = row_of(tensors_->weights, 0),
                         .tokens = std::min(kTileTokens, at.chunk.tokens - at.first),
                         .channels = tensors_->in.size(1)};
    for (int64_t lag = 1; lag <= simd::kLags; ++lag) {
      const float* row =
          at.first > 0 ? row_of(tensors_->in, at.slot() - lag) : at.halo_row(tensors_->halo, lag);
      tile.before[simd::kLags - lag] = row != nullptr ? row : row_of(zeros_, 0);
    }
    return tile;
  }

 private:
  static constexpr int64_t kTileTokens = 64;

  const TokenConvolution* tensors_;
  at::Tensor zeros_;
  std::vector<Place> places_;
};

at::Tensor convolve_on_cpu(const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
                           const std::vector<Range>& halos) {
  const TokenTiles tiles(tensors, chunks, halos);
  at::Tensor out = token_rows::padded_like(tensors.in, chunks);
  token_rows::share(tiles.count(), [&](Range own) {
    for (int64_t i = own.begin; i < own.end(); ++i) {
      simd::active().convolve_tokens(tiles.tile(i), row_of(out, tiles.place(i).slot()),
                                     token_rows::destination_of(out));
    }
  });
  return out;
}

TokenConvolution pull_back_on_cpu(const TokenConvolution& tensors, const std::vector<Chunk>& chunks,
                                  const std::vector<Range>& halos, const at::Tensor& grad_out) {
  const TokenTiles tiles(tensors, chunks, halos);
  const int64_t channels = tensors.in.size(1);
  const at::Tensor by_tile = at::zeros({tiles.count(), kMambaTaps + 1, channels}, at::kFloat);
  TokenConvolution grads{.in = token_rows::padded_like(tensors.in, chunks),
                         .halo = tensors.halo.defined() ? at::zeros_like(tensors.halo) : at::Tensor()};
  token_rows::share(tiles.count(), [&](Range own) {
    const at::Tensor scratch = at::empty({kMambaTaps, channels}, at::kFloat);
    for (int64_t i = own.begin; i < own.end(); ++i) {
      const TokenTiles::Place& place = tiles.place(i);
      const simd::TokenTile tile = tiles.tile(i);
      simd::TokenTileGrads rows{
          .out = row_of(grad_out, place.slot()),
          .later = std::min(simd::kLags, place.chunk.tokens - place.first - tile.tokens),
          .in = row_of(grads.in, place.slot()),
          .weights = row_of(by_tile, i),
          .scratch = row_of(scratch, 0)};
      for (int64_t lag = 1; lag <= simd::kLags; ++lag)
        rows.before[simd::kLags - lag] = place.halo_row(grads.halo, lag);
      simd::active().convolve_tokens_backward(tile, rows, token_rows::destination_of(grads.in));
    }
  });
  grads.weights = by_tile.sum(0);
  return grads;
}

}  // namespace

constexpr TokenConvolutionPasses kCpuTokenConvolution{convolve_on_cpu, pull_back_on_cpu};

}  // namespace cplab
