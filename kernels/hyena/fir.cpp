#include "kernels/hyena/fir.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"
#include "kernels/hyena/tiles.hpp"
#include "runtime/parallel.hpp"

namespace cplab {
namespace {

using tiles::GatedRows;
using tiles::Rows;
using tiles::Scratch;

/// The arguments that both passes share.
struct Problem {
  GatedRows inputs;
  Rows taps;
  Rows halo;
  const std::vector<Chunk>* chunks;
  const std::vector<Range>* halo_columns;
  int64_t k;

  Problem(const Gated& gated, const at::Tensor& filter, const std::vector<Chunk>& pieces, const Halo& before)
      : inputs(GatedRows::of(gated)),
        taps(filter),
        halo(before.values),
        chunks(&pieces),
        halo_columns(&before.columns),
        k(filter.size(1)) {
    TORCH_CHECK(filter.size(0) == gated.v.size(0), "taps ", filter.sizes(), " do not fit inputs ",
                gated.v.sizes());
    TORCH_CHECK(k >= 1 && k <= tiles::kTokens, "a filter has 1 to ", tiles::kTokens, " taps, not ", k);
    tiles::require_fit(gated, pieces);
  }

  Range halo_of(size_t chunk) const { return halo_columns->empty() ? Range{} : (*halo_columns)[chunk]; }

  /// Room for a tile, the k - 1 tokens beside it, and the overrun that the vector loops are allowed.
  Scratch make_tile() const { return Scratch(tiles::kTokens + k + simd::kBlock); }

  /// x2 * v at the tokens `wanted` of a chunk, after the k - 1 before them.
  void load(float* tile, int64_t channel, size_t chunk, Range wanted) const {
    tiles::load_gated(tile, inputs.x2, inputs.v, channel, (*chunks)[chunk],
                      {wanted.begin - (k - 1), wanted.count + k - 1});
    if (const Range columns = halo_of(chunk); wanted.begin == 0 && columns.count > 0) {
      std::copy_n(halo.at(channel, columns.begin), columns.count, tile + k - 1 - columns.count);
    }
  }
};

void forward_channels(const Problem& problem, const Rows& out, Range channels) {
  const simd::Primitives& simd = simd::active();
  const Scratch input = problem.make_tile();
  const Scratch convolved = problem.make_tile();
  for (int64_t channel = channels.begin; channel < channels.end(); ++channel) {
    for (size_t index = 0; index < problem.chunks->size(); ++index) {
      const Chunk& chunk = (*problem.chunks)[index];
      for (int64_t first = 0; first < chunk.tokens; first += tiles::kTokens) {
        const tiles::Tile tile(chunk, first);
        problem.load(input.data(), channel, index, tile.padded);
        simd.correlate(convolved.data(), input.data(), problem.taps.at(channel, 0), problem.k,
                       tile.padded.count);
        tiles::store_gated(out, problem.inputs.x1, channel, tile.slots, convolved.data());
      }
      out.clear(channel, tiles::padding_of(chunk));
    }
  }
}

struct Gradients {
  Rows out;
  GatedRows inputs;
  Rows taps;
  Rows halo;
};

void backward_channels(const Problem& problem, const Gradients& grads, Range channels) {
  const simd::Primitives& simd = simd::active();
  const int64_t k = problem.k;
  const Scratch input = problem.make_tile();
  const Scratch grad_convolved = problem.make_tile();
  const Scratch result = problem.make_tile();
  std::vector<float> reversed(k);
  std::vector<double> tap_sums(k);

  for (int64_t channel = channels.begin; channel < channels.end(); ++channel) {
    const float* taps = problem.taps.at(channel, 0);
    std::reverse_copy(taps, taps + k, reversed.begin());
    std::ranges::fill(tap_sums, 0);

    for (size_t index = 0; index < problem.chunks->size(); ++index) {
      const Chunk& chunk = (*problem.chunks)[index];
      // A token's gradient comes from the k tokens that start with it: the same filter, run backwards.
      const auto input_gradient = [&](Range wanted) {
        tiles::load_gated(grad_convolved.data(), problem.inputs.x1, grads.out, channel, chunk,
                          {wanted.begin, wanted.count + k - 1});
        simd.correlate(result.data(), grad_convolved.data(), reversed.data(), k, wanted.count);
        return result.data();
      };
      if (const Range columns = problem.halo_of(index); columns.count > 0) {
        std::copy_n(input_gradient({-columns.count, round_up(columns.count, simd::kBlock)}), columns.count,
                    grads.halo.at(channel, columns.begin));
      }
      for (int64_t first = 0; first < chunk.tokens; first += tiles::kTokens) {
        const tiles::Tile tile(chunk, first);
        problem.load(input.data(), channel, index, tile.padded);
        tiles::store_input_grads(grads.inputs, problem.inputs, channel, tile.slots,
                                 input_gradient(tile.padded));
        simd.sum_lags(tap_sums.data(), input.data(), grad_convolved.data(), k, tile.padded.count);
        if (!grads.inputs.x1.tensor().defined()) continue;
        simd.correlate(result.data(), input.data(), taps, k, tile.padded.count);
        tiles::store_gated(grads.inputs.x1, grads.out, channel, tile.slots, result.data());
      }
      grads.inputs.clear(channel, tiles::padding_of(chunk));
    }
    std::ranges::copy(tap_sums, grads.taps.at(channel, 0));
  }
}

}  // namespace

at::Tensor fir_forward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const Halo& halo) {
  const Untracked untracked;
  const Problem problem(inputs, taps, chunks, halo);
  const Rows out = Rows::empty_like(inputs.v);
  parallel_for(inputs.v.size(0), 1, [&](Range channels) { forward_channels(problem, out, channels); });
  return out.tensor();
}

FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out) {
  const Untracked untracked;
  const Problem problem(inputs, taps, chunks, halo);
  const Gradients grads{Rows(grad_out), GatedRows::empty_like(inputs), Rows::empty_like(taps),
                        Rows::empty_like(halo.values)};
  parallel_for(inputs.v.size(0), 1, [&](Range channels) { backward_channels(problem, grads, channels); });
  return {grads.inputs.tensors(), grads.taps.tensor(), grads.halo.tensor()};
}

}  // namespace cplab
