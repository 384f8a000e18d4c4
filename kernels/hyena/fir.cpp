#include "kernels/hyena/fir.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"
#include "kernels/hyena/tiles.hpp"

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
    const Range columns = halo_of(chunk);
    const int64_t before_chunk = k - 1 - wanted.begin;
    if (const int64_t count = std::min(columns.count, before_chunk); count > 0) {
      std::copy_n(halo.at(channel, columns.end() - count), count, tile + before_chunk - count);
    }
  }
};

void forward_channels(const Problem& problem, const Rows& out, Range channels) {
  const simd::Primitives& simd = simd::active();
  const Scratch input = problem.make_tile();
  const Scratch convolved = problem.make_tile();
  const Rows& x1 = problem.inputs.x1;
  const Rows& x2 = problem.inputs.x2;
  const Rows& v = problem.inputs.v;
  for (int64_t channel = channels.begin; channel < channels.end(); ++channel) {
    const float* taps = problem.taps.at(channel, 0);
    for (size_t index = 0; index < problem.chunks->size(); ++index) {
      const Chunk& chunk = (*problem.chunks)[index];
      const auto edge = [&](const tiles::Tile& tile) {
        if (tile.slots.count == 0) return;
        problem.load(input.data(), channel, index, tile.padded);
        simd.correlate(convolved.data(), input.data(), taps, problem.k, tile.padded.count);
        tiles::store_gated(out, x1, channel, tile.slots, convolved.data());
      };
      // The fused loop takes whole blocks and, to bypass the caches, a start on a cache line.
      const auto to = chunk.tokens >= tiles::kTokens ? out.destination() : simd::Destination::cache;
      const int64_t start = channel * out.tensor().size(1) + chunk.offset;
      const int64_t head = to == simd::Destination::memory ? round_up(start, simd::kLine) - start : 0;
      const int64_t body = (chunk.tokens - head) / simd::kBlock * simd::kBlock;
      const int64_t slot = chunk.offset + head;

      edge({chunk, 0, head});
      problem.load(input.data(), channel, index, {head, 0});
      simd.gated_correlate(
          {out.at(channel, slot), x1.at(channel, slot), x2.at(channel, slot), v.at(channel, slot)},
          input.data(), taps, problem.k, body, to);
      edge({chunk, head + body});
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
  tiles::for_channels(inputs.v.size(0), [&](Range channels) { forward_channels(problem, out, channels); });
  return out.tensor();
}

FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out) {
  const Untracked untracked;
  const Problem problem(inputs, taps, chunks, halo);
  const Gradients grads{Rows(grad_out), GatedRows::empty_like(inputs), Rows::empty_like(taps),
                        Rows::empty_like(halo.values)};
  tiles::for_channels(inputs.v.size(0), [&](Range channels) { backward_channels(problem, grads, channels); });
  return {grads.inputs.tensors(), grads.taps.tensor(), grads.halo.tensor()};
}

}  // namespace cplab
