#include <ATen/ATen.h>

#include "kernels/hyena/modal.hpp"
#include "kernels/hyena/modal_sums.hpp"
#include "kernels/hyena/modal_walk.hpp"

namespace cplab {
namespace {

using tiles::ModalSums;
using tiles::ModalWalk;
using State = ModalState;

/// Modes as plain float64 arrays.
struct ModeArrays {
  Modes modes;

  static ModeArrays of(const Modes& given) {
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
  explicit States(at::Tensor states) : tensor_(std::move(states)) {}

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
void walk_all(const ModalInputs& given, Modes* mode_grads,
              const std::function<Visit(ChannelCursor&)>& prepare) {
  const Gated& inputs = given.gated;
  const std::vector<Chunk>& chunks = given.chunks;
  const Gated rows = as_rows(inputs);
  const ModeArrays arrays = ModeArrays::of(given.modes);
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

at::Tensor convolve(const ModalInputs& inputs, const at::Tensor& entering) {
  const States states(entering);
  at::Tensor out = empty_rows(inputs.gated.v);
  walk_all(inputs, nullptr, [&](ChannelCursor& cursor) {
    return [&, row = &cursor.writes(out)](ModalWalk& walk, int64_t channel, size_t chunk) {
      walk.convolve(inputs.chunks[chunk], states.get(chunk, channel), *row, *walk.inputs().x1);
      row->clear(tiles::padding_of(inputs.chunks[chunk]));
    };
  });
  return out;
}

ModalGrads convolve_backward(const ModalInputs& inputs, const at::Tensor& entering,
                             const at::Tensor& grad_out, const at::Tensor& left_grads) {
  ModalGrads grads{.gated = empty_rows(inputs.gated)};
  const States states(entering);
  const States state_grads(left_grads);
  walk_all(inputs, &grads.modes, [&](ChannelCursor& cursor) {
    return [&, given = &cursor.reads(grad_out), rows = cursor.writes(grads.gated)](
               ModalWalk& walk, int64_t channel, size_t index) {
      const Chunk& chunk = inputs.chunks[index];
      walk.convolve(chunk, states.get(index, channel), *rows.x1, *given);
      walk.convolve_backward(chunk, *given, rows, state_grads.get(index, channel));
      rows.clear(tiles::padding_of(chunk));
    };
  });
  return grads;
}

/// Returns the ModalSums of gate x values for every chunk and channel, in the shape of states.
at::Tensor sums_of(const ModalInputs& inputs, const at::Tensor& gate, const at::Tensor& values,
                   ModalSums::End end) {
  const ModeArrays arrays = ModeArrays::of(inputs.modes);
  const at::Tensor& rate = arrays.modes.rate;
  const States states(at::empty({std::ssize(inputs.chunks), rate.size(0), rate.size(1)}, at::kDouble));
  const Gated rows = as_rows(Gated{.x2 = gate, .v = values});
  ChannelCursor::share(rate.size(0), [&](ChannelCursor& cursor) {
    ModalSums sums(cursor.reads(rows.x2), cursor.reads(rows.v), end);
    cursor.for_each([&](int64_t channel) {
      sums.begin_channel(arrays[channel]);
      for (size_t chunk = 0; chunk < inputs.chunks.size(); ++chunk)
        states.set(chunk, channel, sums.of(inputs.chunks[chunk]));
    });
  });
  return states.tensor();
}

at::Tensor left_states(const ModalInputs& inputs) {
  return sums_of(inputs, inputs.gated.x2, inputs.gated.v, ModalSums::End::last_token);
}

/// The entering state reaches the output of the chunk's token t as residue x decay^(t + 1).
at::Tensor entering_grads(const ModalInputs& inputs, const at::Tensor& grad_out) {
  return sums_of(inputs, inputs.gated.x1, grad_out, ModalSums::End::first_token)
      .mul_(inputs.modes.rate.neg().exp_().mul_(inputs.modes.residue));
}

}  // namespace

constexpr ModalPasses kCpuModalPasses{left_states, convolve, entering_grads, convolve_backward};

}  // namespace cplab
