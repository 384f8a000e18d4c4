#include "kernels/hyena/modal.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"
#include "kernels/hyena/modal_walk.hpp"

namespace cplab {
namespace {

using simd::kSide;
using tiles::ModalWalk;
using State = tiles::ModalState;

/// Modes as plain float64 arrays.
struct ModeArrays {
  Modes modes;

  static ModeArrays of(const Modes& given) {
    TORCH_CHECK(given.rate.size(1) <= kSide, "a modal filter has at most ", kSide, " modes, not ",
                given.rate.size(1));
    return {{given.rate.contiguous(), given.residue.contiguous(), given.bias.contiguous()}};
  }

  ModeArrays empty_like() const {
    return {{at::empty_like(modes.rate), at::empty_like(modes.residue), at::empty_like(modes.bias)}};
  }

  ChannelModes operator[](int64_t channel) const {
    const int64_t order = modes.rate.size(1);
    return {modes.rate.data_ptr<double>() + channel * order,
            modes.residue.data_ptr<double>() + channel * order, modes.bias.data_ptr<double>() + channel,
            order};
  }
};

/// States [chunks, channels, order] in float64. Where the tensor is undefined they read as zero.
class States {
 public:
  explicit States(const at::Tensor& states)
      : tensor_(states.defined() ? states.to(at::kDouble).contiguous() : states) {}

  const at::Tensor& tensor() const { return tensor_; }

  State get(size_t chunk, int64_t channel) const {
    State state{};
    if (tensor_.defined()) std::copy_n(place(chunk, channel), tensor_.size(2), state.begin());
    return state;
  }

  void set(size_t chunk, int64_t channel, const State& state) const {
    if (tensor_.defined()) std::copy_n(state.begin(), tensor_.size(2), place(chunk, channel));
  }

 private:
  double* place(size_t chunk, int64_t channel) const {
    return tensor_.data_ptr<double>() + static_cast<int64_t>(chunk) * tensor_.stride(0) +
           channel * tensor_.stride(1);
  }

  at::Tensor tensor_;
};

/// What a thread does for one chunk of the channel that it is at.
using Visit = std::function<void(ModalWalk& walk, int64_t channel, size_t chunk)>;

/// Visits every chunk of every channel. Each thread gets its `Visit` from `prepare`, which adds the rows that
/// it needs to the cursor. For a backward pass, `mode_grads` gets the modes' gradients.
void walk_all(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks, Modes* mode_grads,
              const std::function<Visit(ChannelCursor&)>& prepare) {
  const Untracked untracked;
  tiles::require_fit(inputs, chunks);
  TORCH_CHECK(modes.rate.size(0) == inputs.v.size(0), "modes ", modes.rate.sizes(), " do not fit ",
              inputs.v.sizes());
  const Gated rows = as_rows(inputs);
  const ModeArrays arrays = ModeArrays::of(modes);
  const ModeArrays grads = mode_grads != nullptr ? arrays.empty_like() : ModeArrays{};
  int64_t longest = 1;
  for (const Chunk& chunk : chunks) longest = std::max(longest, chunk.tokens);

  ChannelCursor::share(inputs.v.size(0), [&](ChannelCursor& cursor) {
    ModalWalk walk(cursor.reads(rows), mode_grads != nullptr ? longest : 0);
    const Visit visit = prepare(cursor);
    cursor.for_each([&](int64_t channel) {
      walk.begin_channel(arrays[channel]);
      for (size_t chunk = 0; chunk < chunks.size(); ++chunk) visit(walk, channel, chunk);
      if (mode_grads != nullptr) pull_back(arrays[channel], walk.block_grads(), grads[channel]);
    });
  });
  if (mode_grads != nullptr) *mode_grads = grads.modes;
}

Tensors convolve_backward(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const States& entering, const at::Tensor& grad_out) {
  const Gated grads = empty_rows(inputs);
  const States entering_grads(empty_rows(entering.tensor()));
  Modes mode_grads;
  walk_all(inputs, modes, chunks, &mode_grads, [&](ChannelCursor& cursor) {
    return [&, given = &cursor.reads(grad_out), rows = cursor.writes(grads)](ModalWalk& walk, int64_t channel,
                                                                             size_t chunk) {
      walk.convolve(chunks[chunk], entering.get(chunk, channel), *rows.x1, *given);
      entering_grads.set(chunk, channel, walk.convolve_backward(chunks[chunk], *given, rows));
      rows.clear(tiles::padding_of(chunks[chunk]));
    };
  });
  return {grads.x1,
          grads.x2,
          grads.v,
          mode_grads.rate,
          mode_grads.residue,
          mode_grads.bias,
          entering_grads.tensor()};
}

Tensors left_states_backward(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                             const States& state_grads) {
  const Gated grads = empty_rows(inputs);
  Modes mode_grads;
  walk_all(inputs, modes, chunks, &mode_grads, [&](ChannelCursor& cursor) {
    return [&, rows = cursor.writes(grads)](ModalWalk& walk, int64_t channel, size_t chunk) {
      walk.left_state(chunks[chunk]);
      walk.left_state_backward(chunks[chunk], state_grads.get(chunk, channel), rows);
      rows.clear(tiles::padding_of(chunks[chunk]));
    };
  });
  return {grads.x2, grads.v, mode_grads.rate};
}

}  // namespace

at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const at::Tensor& entering) {
  const States states(entering.defined() ? entering.detach() : entering);
  const at::Tensor out = empty_rows(inputs.v);
  walk_all(inputs, modes, chunks, nullptr, [&](ChannelCursor& cursor) {
    return [&, row = &cursor.writes(out)](ModalWalk& walk, int64_t channel, size_t chunk) {
      walk.convolve(chunks[chunk], states.get(chunk, channel), *row, *walk.inputs().x1);
      row->clear(tiles::padding_of(chunks[chunk]));
    };
  });
  return attach_pullback(out,
                         {inputs.x1, inputs.x2, inputs.v, modes.rate, modes.residue, modes.bias, entering},
                         [=](const at::Tensor& grad) {
                           return convolve_backward(inputs, modes, chunks, states, as_rows(grad));
                         });
}

at::Tensor modal_left_states(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks) {
  const Gated ungated{.x2 = inputs.x2, .v = inputs.v};
  const States states(at::empty({std::ssize(chunks), modes.rate.size(0), modes.rate.size(1)}, at::kDouble));
  walk_all(ungated, modes, chunks, nullptr, [&](ChannelCursor& /*cursor*/) {
    return [&](ModalWalk& walk, int64_t channel, size_t chunk) {
      states.set(chunk, channel, walk.left_state(chunks[chunk]));
    };
  });
  return attach_pullback(
      states.tensor().to(at::kFloat), {inputs.x2, inputs.v, modes.rate},
      [=](const at::Tensor& grad) { return left_states_backward(ungated, modes, chunks, States(grad)); });
}

}  // namespace cplab
