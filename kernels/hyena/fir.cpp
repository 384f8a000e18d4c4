#include "kernels/hyena/fir.hpp"

#include <ATen/ATen.h>

#include <cstdint>

#include "kernels/gpu/gpu.hpp"
#include "kernels/hyena/tiles.hpp"
#include "runtime/trace.hpp"

namespace cplab {
namespace {

using tiles::Scratch;
using tiles::Tile;

/// The arguments that both passes share.
struct Problem {
  Gated inputs;
  at::Tensor taps;
  at::Tensor halo;
  const std::vector<Chunk>* chunks;
  const std::vector<Range>* halo_columns;

  Problem(const Gated& gated, const at::Tensor& filter, const std::vector<Chunk>& pieces, const Halo& before)
      : inputs(as_rows(gated)),
        taps(as_rows(filter)),
        halo(as_rows(before.values)),
        chunks(&pieces),
        halo_columns(&before.columns) {}

  Range halo_of(size_t chunk) const { return halo_columns->empty() ? Range{} : (*halo_columns)[chunk]; }
};

struct GradRows {
  const ChannelRow* out;
  GatedRows inputs;
  const ChannelRow* taps;
  const ChannelRow* halo;
};

/// One thread's convolution of the channel that its cursor is at.
class Convolver {
 public:
  Convolver(const Problem& problem, ChannelCursor& cursor)
      : problem_(&problem),
        inputs_(cursor.reads(problem.inputs)),
        taps_(&cursor.reads(problem.taps)),
        halo_(&cursor.reads(problem.halo)) {}

  void forward(const ChannelRow& out) const {
    for (size_t index = 0; index < problem_->chunks->size(); ++index) {
      const Chunk& chunk = (*problem_->chunks)[index];
      // The fused loop takes whole blocks and, to bypass the caches, a start on a cache line.
      const auto to = chunk.tokens >= tiles::kTokens ? out.destination() : simd::Destination::cache;
      const auto start =
          static_cast<int64_t>(reinterpret_cast<uintptr_t>(out.at(chunk.offset)) / sizeof(float));
      const int64_t head = to == simd::Destination::memory ? round_up(start, simd::kLine) - start : 0;
      const int64_t body = (chunk.tokens - head) / simd::kBlock * simd::kBlock;
      const int64_t slot = chunk.offset + head;

      convolve_tile(index, {chunk, 0, head}, out, *inputs_.x1);
      load(index, {head, 0});
      simd_->gated_correlate({out.at(slot), inputs_.x1->at(slot), inputs_.x2->at(slot), inputs_.v->at(slot)},
                             input_.data(), taps_->at(0), k_, body, to);
      convolve_tile(index, {chunk, head + body}, out, *inputs_.x1);
      out.clear(tiles::padding_of(chunk));
    }
  }

  void backward(const GradRows& grads) {
    std::reverse_copy(taps_->at(0), taps_->at(k_), reversed_.begin());
    std::ranges::fill(tap_sums_, 0);
    for (size_t index = 0; index < problem_->chunks->size(); ++index) {
      const Chunk& chunk = (*problem_->chunks)[index];
      if (const Range columns = problem_->halo_of(index); columns.count > 0) {
        const Range before{-columns.count, round_up(columns.count, simd::kBlock)};
        std::copy_n(input_gradient(chunk, before, *grads.out), columns.count, grads.halo->at(columns.begin));
      }
      for (int64_t first = 0; first < chunk.tokens; first += tiles::kTokens) {
        const Tile tile(chunk, first);
        convolve_tile(index, tile, *grads.inputs.x1, *grads.out);
        tiles::store_input_grads(grads.inputs, inputs_, tile.slots,
                                 input_gradient(chunk, tile.padded, *grads.out));
        simd_->sum_lags(tap_sums_.data(), input_.data(), grad_.data(), k_, tile.padded.count);
      }
      grads.inputs.clear(tiles::padding_of(chunk));
    }
    std::ranges::copy(tap_sums_, grads.taps->at(0));
  }

 private:
  /// Fills `input_` with x2 * v at the tokens `wanted` of a chunk, after the k - 1 before them.
  void load(size_t index, Range wanted) const {
    const int64_t before_chunk = k_ - 1 - wanted.begin;
    tiles::load_gated(input_.data(), *inputs_.x2, *inputs_.v, (*problem_->chunks)[index],
                      {-before_chunk, wanted.count + k_ - 1});
    const Range columns = problem_->halo_of(index);
    if (const int64_t count = std::min(columns.count, before_chunk); count > 0) {
      std::copy_n(halo_->at(columns.end() - count), count, input_.data() + before_chunk - count);
    }
  }

  /// Loads a tile and, if there is an `out`, writes gate * its convolution there.
  void convolve_tile(size_t index, const Tile& tile, const ChannelRow& out, const ChannelRow& gate) const {
    if (tile.slots.count == 0) return;
    load(index, tile.padded);
    if (!out) return;
    simd_->correlate(result_.data(), input_.data(), taps_->at(0), k_, tile.padded.count);
    tiles::store_gated(out, gate, tile.slots, result_.data());
  }

  /// A token's gradient comes from the k tokens that start with it: the same filter, run backwards. Leaves
  /// the convolution's own gradient in `grad_`.
  const float* input_gradient(const Chunk& chunk, Range wanted, const ChannelRow& grad_out) const {
    tiles::load_gated(grad_.data(), *inputs_.x1, grad_out, chunk, {wanted.begin, wanted.count + k_ - 1});
    simd_->correlate(result_.data(), grad_.data(), reversed_.data(), k_, wanted.count);
    return result_.data();
  }

  const simd::Primitives* simd_ = &simd::active();
  const Problem* problem_;
  GatedRows inputs_;
  const ChannelRow* taps_;
  const ChannelRow* halo_;
  int64_t k_ = problem_->taps.size(1);

  // Room for a tile, the k - 1 tokens beside it, and the overrun that the vector loops are allowed.
  Scratch input_{tiles::kTokens + k_ + simd::kBlock};
  Scratch grad_{tiles::kTokens + k_};
  Scratch result_{tiles::kTokens};
  std::vector<float> reversed_ = std::vector<float>(k_);
  std::vector<double> tap_sums_ = std::vector<double>(k_);
};

void require_fit(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                 const Halo& halo) {
  TORCH_CHECK(taps.size(0) == inputs.v.size(0), "taps ", taps.sizes(), " do not fit inputs ",
              inputs.v.sizes());
  TORCH_CHECK(taps.size(1) >= 1 && taps.size(1) <= tiles::kTokens, "a filter cannot have ", taps.size(1),
              " taps");
  TORCH_CHECK(halo.columns.empty() || halo.columns.size() == chunks.size(),
              "a halo needs columns for each chunk");
  tiles::require_fit(inputs, chunks);
}

}  // namespace

at::Tensor fir_forward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                       const Halo& halo) {
  const Trace trace("convolution");
  require_fit(inputs, taps, chunks, halo);
  if (!inputs.v.is_cpu()) return gpu::fir_forward(inputs, taps, chunks, halo);
  const Problem problem(inputs, taps, chunks, halo);
  at::Tensor out = empty_rows(inputs.v);
  ChannelCursor::share(out.size(0), [&](ChannelCursor& cursor) {
    const Convolver convolver(problem, cursor);
    const ChannelRow& row = cursor.writes(out);
    cursor.for_each([&](int64_t /*channel*/) { convolver.forward(row); });
  });
  return out;
}

FirGrads fir_backward(const Gated& inputs, const at::Tensor& taps, const std::vector<Chunk>& chunks,
                      const Halo& halo, const at::Tensor& grad_out) {
  const Trace trace("convolution backward");
  require_fit(inputs, taps, chunks, halo);
  if (!inputs.v.is_cpu()) return gpu::fir_backward(inputs, taps, chunks, halo, grad_out);
  const Problem problem(inputs, taps, chunks, halo);
  const at::Tensor given = as_rows(grad_out);
  FirGrads grads{empty_rows(inputs), empty_rows(taps), empty_rows(halo.values)};
  ChannelCursor::share(given.size(0), [&](ChannelCursor& cursor) {
    Convolver convolver(problem, cursor);
    const GradRows rows{&cursor.reads(given), cursor.writes(grads.inputs), &cursor.writes(grads.taps),
                        &cursor.writes(grads.halo)};
    cursor.for_each([&](int64_t /*channel*/) { convolver.backward(rows); });
  });
  return grads;
}

}  // namespace cplab
