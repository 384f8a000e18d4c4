#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"
#include "kernels/hyena/rows.hpp"

namespace cplab::gpu {
namespace {

/// Which end of a chunk its tiles are lined up with. A state is only exact between two tiles, so that is the
/// end at which one enters or is wanted.
enum class Anchor { first_token, last_token };

/// What crosses the tiles' and the chunks' boundaries, in one direction.
struct Carried {
  at::Tensor into_tiles;
  at::Tensor out_of_chunks;
};

class Scan {
 public:
  Scan(const ModalInputs& given, Anchor anchor)
      : queue_(given.gated.v.device()),
        inputs_(as_rows(given.gated)),
        modes_{given.modes.rate.contiguous(), given.modes.residue.contiguous(),
               given.modes.bias.contiguous()} {
    std::vector<ChunkSpan> spans = spans_of(given.chunks);
    for (ChunkSpan& span : spans)
      span.origin = anchor == Anchor::first_token ? 0 : span.tokens - round_up(span.tokens, kTileTokens);
    tiles_ = {queue_.table(std::move(spans)),
              {queue_.data<double>(modes_.rate), queue_.data<double>(modes_.residue),
               queue_.data<double>(modes_.bias), static_cast<int>(modes_.rate.size(1))},
              modes_.rate.size(0)};
  }

  Carried states(const at::Tensor& entering) const {
    return carry(inputs_.x2, inputs_.v, entering, /*backwards=*/false);
  }

  at::Tensor convolve(const at::Tensor& entering) const {
    const Carried carried = states(entering);
    at::Tensor out = empty_rows(inputs_.v);
    with_dtype(out, [&]<class T>() {
      queue_.enqueue(ModalForwardKernel<T>{tiles_, queue_.rows<const T>(inputs_),
                                           queue_.data<double>(carried.into_tiles), queue_.rows<T>(out)});
    });
    return out;
  }

  Carried adjoints(const at::Tensor& grad_out, const at::Tensor& left_grads) const {
    return carry(inputs_.x1, grad_out, left_grads, /*backwards=*/true);
  }

  ModalGrads differentiate(const at::Tensor& entering, const at::Tensor& grad_out,
                           const at::Tensor& left_grads) const {
    const Carried forwards = states(entering);
    const Carried backwards = adjoints(grad_out, left_grads);
    const Gated grads = empty_rows(inputs_);
    const at::Tensor by_tile = queue_.empty({tiles_.channels, tiles_.chunks.tiles, kModeGrads}, at::kDouble);
    with_dtype(inputs_.v, [&]<class T>() {
      queue_.enqueue(ModalBackwardKernel<T>{
          tiles_, queue_.rows<const T>(inputs_), queue_.rows<const T>(grad_out),
          queue_.data<double>(forwards.into_tiles), queue_.data<double>(backwards.into_tiles),
          queue_.data<double>(left_grads), queue_.rows<T>(grads), queue_.data<double>(by_tile)});
    });
    const at::Tensor sums = by_tile.sum(1);
    const int order = tiles_.modes.order;
    return {grads, {sums.narrow(1, 0, order), sums.narrow(1, kModes, order), sums.select(1, kModeGrads - 1)}};
  }

 private:
  Carried carry(const at::Tensor& gate, const at::Tensor& values, const at::Tensor& initial,
                bool backwards) const {
    const at::Tensor passed = queue_.empty({tiles_.channels, tiles_.chunks.tiles, kModes}, at::kDouble);
    with_dtype(inputs_.v, [&]<class T>() {
      queue_.enqueue(ModalSummaryKernel<T>{tiles_, queue_.rows<const T>(gate), queue_.rows<const T>(values),
                                           backwards, queue_.data<double>(passed)});
    });
    Carried carried{at::empty_like(passed),
                    queue_.empty({tiles_.chunks.size, tiles_.channels, tiles_.modes.order}, at::kDouble)};
    queue_.enqueue(ModalCarryKernel{tiles_, backwards, queue_.data<double>(passed),
                                    queue_.data<double>(initial), queue_.data<double>(carried.into_tiles),
                                    queue_.data<double>(carried.out_of_chunks)});
    return carried;
  }

  Queue queue_;
  Gated inputs_;
  Modes modes_;
  ModalTiles tiles_{};
};

}  // namespace

constexpr ModalPasses kModalPasses{
    .left_states =
        [](const ModalInputs& inputs) { return Scan(inputs, Anchor::last_token).states({}).out_of_chunks; },
    .convolve =
        [](const ModalInputs& inputs, const at::Tensor& entering) {
          return Scan(inputs, Anchor::first_token).convolve(entering);
        },
    .entering_grads =
        [](const ModalInputs& inputs, const at::Tensor& grad_out) {
          return Scan(inputs, Anchor::first_token).adjoints(grad_out, {}).out_of_chunks;
        },
    .convolve_backward =
        [](const ModalInputs& inputs, const at::Tensor& entering, const at::Tensor& grad_out,
           const at::Tensor& left_grads) {
          return Scan(inputs, Anchor::first_token).differentiate(entering, grad_out, left_grads);
        }};

}  // namespace cplab::gpu
