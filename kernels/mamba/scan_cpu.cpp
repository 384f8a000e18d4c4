#include <ATen/Parallel.h>

#include <optional>

#include "kernels/autograd.hpp"
#include "kernels/mamba/scan.hpp"
#include "kernels/mamba/token_rows.hpp"
#include "kernels/simd/dispatch.hpp"
#include "kernels/simd/mamba.hpp"
#include "runtime/trace.hpp"

namespace cplab {
namespace {

using token_rows::row_of;

/// Takes the vector loops over every block of every chunk. States are float32 [chunks, heads, state size,
/// dim].
///
/// A thread takes a slice of one group's heads. There are several slices to a group only if there are more
/// threads than groups, because each slice computes C B^T again and has its own terms of B's and C's
/// gradients.
class CpuScan {
 public:
  CpuScan(const ScanInputs& given, const std::vector<Chunk>& chunks)
      : in_{dense(given.x), dense(given.bc), dense(given.dt), dense(given.log_decay), dense(given.skip)},
        chunks_(chunks) {
    for (const Chunk& chunk : chunks)
      first_blocks_.push_back(first_blocks_.back() + ceil_div(chunk.tokens, simd::kScanTokens));
  }

  /// Returns the states that the chunks leave when started from zero.
  at::Tensor left_states() const {
    at::Tensor left = empty_states();
    walk({.leaving = left},
         [](const simd::ScanBlock& block, const Place& /*place*/) { simd::active().scan_block(block); });
    return left;
  }

  at::Tensor log_decays() const {
    const at::Tensor through = at::constant_pad_nd(in_.log_decay.cumsum(0, at::kDouble), {0, 0, 1, 0});
    std::vector<int64_t> edges;
    for (const Chunk& chunk : chunks_) edges.insert(edges.end(), {chunk.offset, chunk.offset + chunk.tokens});
    return through.index_select(0, index_tensor(edges)).view({-1, 2, heads_, 1, 1}).diff(1, 1).squeeze(1);
  }

  /// Returns y. If `saves` is true, it keeps the state before each block for `differentiate`.
  at::Tensor outputs(const at::Tensor& entering, bool saves) {
    if (saves) saved_ = at::empty({first_blocks_.back(), heads_, size_, padded_dim_}, at::kFloat);
    at::Tensor y = token_rows::padded_like(in_.x, chunks_);
    walk({.y = y, .entering = entering},
         [](const simd::ScanBlock& block, const Place& /*place*/) { simd::active().scan_block(block); });
    return y;
  }

  /// Returns the gradient that each chunk's own outputs give to the state that enters it.
  at::Tensor entering_grads(const at::Tensor& grad_out) const {
    at::Tensor grads = empty_states();
    walk({.backwards = true, .y = grad_out, .leaving = grads},
         [](const simd::ScanBlock& block, const Place& /*place*/) {
           simd::active().scan_block_backward(block, nullptr);
         });
    return grads;
  }

  /// Returns the gradients in the order of ScanInputs. `left_grads` are those of the chunks' last states.
  Tensors differentiate(const at::Tensor& grad_out, const at::Tensor& left_grads) const {
    const auto like = [&](const at::Tensor& input) { return token_rows::padded_like(input, chunks_); };
    const ScanInputs grads{like(in_.x), like(in_.bc), like(in_.dt), like(in_.dt),
                           at::zeros({heads_}, at::kDouble)};
    Tensors bc_terms{grads.bc};
    while (std::ssize(bc_terms) < slices_) bc_terms.push_back(like(in_.bc));
    walk({.backwards = true, .y = grad_out, .entering = left_grads},
         [&](const simd::ScanBlock& block, const Place& place) {
           const simd::ScanBlockGrads rows{
               row_of(grads.x, place.slot) + place.head * dim_,
               row_of(bc_terms[place.slice], place.slot) + place.group * 2 * size_,
               row_of(grads.dt, place.slot) + place.head, row_of(grads.log_decay, place.slot) + place.head,
               grads.skip.data_ptr<double>() + place.head};
           simd::active().scan_block_backward(block, &rows);
         });
    for (int64_t slice = 1; slice < slices_; ++slice) grads.bc.add_(bc_terms[slice]);
    return {grads.x, grads.bc, grads.dt, grads.log_decay, grads.skip};
  }

 private:
  /// One pass over the chunks. Any of its tensors may be undefined.
  struct Walk {
    bool backwards = false;
    at::Tensor y;
    at::Tensor entering;  ///< The states at the end where the walk enters each chunk.
    at::Tensor leaving;   ///< This gets the states at the other end.
  };

  struct Place {
    int64_t group;
    int64_t slice;
    int64_t head;  ///< The slice's first head.
    int64_t slot = 0;
  };

  using VisitBlock = std::function<void(const simd::ScanBlock&, const Place&)>;

  static at::Tensor dense(const at::Tensor& tensor) { return tensor.detach().contiguous(); }

  at::Tensor empty_states() const {
    return at::empty({std::ssize(chunks_), heads_, size_, dim_}, at::kFloat);
  }

  void walk(const Walk& pass, const VisitBlock& visit) const {
    token_rows::share(groups_ * slices_, [&](Range tasks) {
      const at::Tensor scratch = at::zeros({simd::scan_scratch_size(padded_dim_, size_)}, at::kFloat);
      for (int64_t task = tasks.begin; task < tasks.end(); ++task) walk_slice(pass, visit, task, scratch);
    });
  }

  void walk_slice(const Walk& pass, const VisitBlock& visit, int64_t task, const at::Tensor& scratch) const {
    Range heads = even_share(heads_ / groups_, static_cast<int>(slices_), static_cast<int>(task % slices_));
    heads.begin += task / slices_ * (heads_ / groups_);
    Place place{task / slices_, task % slices_, heads.begin};
    const at::Tensor states = at::empty({heads.count, size_, padded_dim_ + simd::kRowGap}, at::kFloat);
    simd::ScanBlock block{.heads = heads.count,
                          .dim = dim_,
                          .padded_dim = padded_dim_,
                          .state_size = size_,
                          .all_heads = heads_,
                          .bc_stride = groups_ * 2 * size_,
                          .skip = row_of(in_.skip, place.head),
                          .to = token_rows::destination_of(in_.x),
                          .states = row_of(states, 0),
                          .scratch = row_of(scratch, 0)};
    for (int64_t index = 0; index < std::ssize(chunks_); ++index) {
      const Chunk& chunk = chunks_[index];
      std::fill_n(block.states, states.numel(), 0.0F);
      if (pass.entering.defined()) states.narrow(2, 0, dim_).copy_(narrow(pass.entering[index], 0, heads));
      const int64_t blocks = ceil_div(chunk.tokens, simd::kScanTokens);
      for (int64_t step = 0; step < blocks; ++step) {
        const int64_t number = pass.backwards ? blocks - 1 - step : step;
        place.slot = chunk.offset + number * simd::kScanTokens;
        block.tokens = std::min(simd::kScanTokens, chunk.offset + chunk.tokens - place.slot);
        block.x = row_of(in_.x, place.slot) + place.head * dim_;
        block.bc = row_of(in_.bc, place.slot) + place.group * 2 * size_;
        block.dt = row_of(in_.dt, place.slot) + place.head;
        block.log_decay = row_of(in_.log_decay, place.slot) + place.head;
        if (pass.y.defined()) block.y = row_of(pass.y, place.slot) + place.head * dim_;
        if (saved_.defined())
          block.saved = row_of(saved_, first_blocks_[index] + number) + place.head * size_ * padded_dim_;
        visit(block, place);
      }
      if (pass.leaving.defined()) narrow(pass.leaving[index], 0, heads).copy_(states.narrow(2, 0, dim_));
    }
  }

  ScanInputs in_;
  std::vector<Chunk> chunks_;
  int64_t heads_ = in_.x.size(1);
  int64_t dim_ = in_.x.size(2);
  int64_t padded_dim_ = round_up(dim_, simd::kScanColumns);
  int64_t groups_ = in_.bc.size(1);
  int64_t size_ = in_.bc.size(2) / 2;
  int64_t slices_ = std::clamp<int64_t>(at::get_num_threads() / groups_, 1, heads_ / groups_);
  std::vector<int64_t> first_blocks_{0};  // For each chunk, and then the count of all blocks.
  at::Tensor saved_;
};

}  // namespace

/// With a `carry`, each direction makes a first pass that finds only what crosses the chunks' edges. The full
/// pass then has the true state at one end of a chunk and its true gradient at the other. It therefore
/// accounts for all of the decays' gradient, and the carry takes the decays as constants.
at::Tensor scan_on_cpu(const ScanInputs& inputs, const std::vector<Chunk>& chunks, const CarryStates& carry) {
  const Tensors operands{inputs.x, inputs.bc, inputs.dt, inputs.log_decay, inputs.skip};
  const bool learns = needs_gradient(operands);
  CpuScan scan(inputs, chunks);
  std::optional<Subgraph> carried;
  if (carry) {
    carried.emplace(scan.left_states(), learns,
                    [&](const at::Tensor& left_states) { return carry(left_states, scan.log_decays()); });
  }
  const at::Tensor y = scan.outputs(carried ? carried->result() : at::Tensor(), learns);
  return attach_pullback(y, operands, [scan, carried](const at::Tensor& grad) {
    const Trace trace("selective scan backward");
    const at::Tensor given = grad.contiguous();
    return scan.differentiate(given, carried ? carried->pull_back(scan.entering_grads(given)) : at::Tensor());
  });
}

}  // namespace cplab
