#include "kernels/hyena/modal.hpp"

#include <ATen/ATen.h>

#include "kernels/autograd.hpp"
#include "kernels/hyena/modal_blocks.hpp"
#include "kernels/hyena/tiles.hpp"

namespace cplab {
namespace {

using simd::kSide;
using tiles::GatedRows;
using tiles::Rows;
using tiles::Scratch;
using tiles::Tile;
using State = std::array<double, kSide>;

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

/// One thread's walk along one channel after another. For outputs, a chunk's blocks start at its first
/// token; for the state that it leaves, they end at its last, with zeros in front.
class Walk {
 public:
  /// `remembered` is how many tokens' states to keep for a backward pass: the longest chunk's, or none.
  Walk(const GatedRows& inputs, int64_t remembered)
      : inputs_(&inputs), remembers_(remembered > 0), states_(remembered + 2 * tiles::kTokens) {}

  void begin_channel(int64_t channel, const ChannelModes& modes) {
    channel_ = channel;
    blocks_ = blocks_of(modes);
    if (!remembers_) return;
    backwards_ = transposed(blocks_);
    block_grads_ = {};
  }

  const GatedRows& inputs() const { return *inputs_; }
  const ModalBlocks<double>& block_grads() const { return block_grads_; }

  /// Writes gate * convolution to `out`.
  void convolve(const Chunk& chunk, State state, const Rows& out, const Rows& gate) {
    for (int64_t first = 0; first < chunk.tokens; first += tiles::kTokens) {
      const Tile tile(chunk, first);
      float* const states = states_at(first);
      advance(chunk, tile.padded, states, state);
      if (!out.tensor().defined()) continue;
      simd_->multiply_rows(result_.data(), input_.data(), blocks_.within.data(), tile.padded.count, false);
      simd_->multiply_rows(result_.data(), states, blocks_.read.data(), tile.padded.count, true);
      tiles::store_gated(out, gate, channel_, tile.slots, result_.data());
    }
  }

  /// After `convolve` of the same chunk. Returns the gradient of the state that entered it.
  State convolve_backward(const Chunk& chunk, const Rows& grad_out, const GatedRows& grads) {
    State adjoint{};
    for (int64_t first = round_up(chunk.tokens, tiles::kTokens) - tiles::kTokens; first >= 0;
         first -= tiles::kTokens) {
      const Tile tile(chunk, first);
      const int64_t n = tile.padded.count;
      tiles::load_gated(grad_.data(), inputs_->x1, grad_out, channel_, chunk, tile.padded);
      simd_->multiply_rows(adjoints_.data(), grad_.data(), backwards_.read.data(), n, false);
      retreat(chunk, tile.padded, states_at(first), adjoint);
      simd_->multiply_rows(result_.data(), grad_.data(), backwards_.within.data(), n, true);
      simd_->sum_outer(block_grads_.within.data(), input_.data(), grad_.data(), n);
      simd_->sum_outer(block_grads_.read.data(), states_at(first), grad_.data(), n);
      tiles::store_input_grads(grads, *inputs_, channel_, tile.slots, result_.data());
    }
    return adjoint;
  }

  State left_state(const Chunk& chunk) {
    State state{};
    for (int64_t tile = ceil_div(chunk.tokens, tiles::kTokens); tile-- > 0;) {
      advance(chunk, from_the_end(chunk, tile), states_at(tile * tiles::kTokens), state);
    }
    return state;
  }

  /// After `left_state` of the same chunk.
  void left_state_backward(const Chunk& chunk, State adjoint, const GatedRows& grads) {
    for (int64_t tile = 0; tile < ceil_div(chunk.tokens, tiles::kTokens); ++tile) {
      const Range tokens = from_the_end(chunk, tile);
      std::fill_n(adjoints_.data(), tokens.count, 0.0F);
      retreat(chunk, tokens, states_at(tile * tiles::kTokens), adjoint);
      const int64_t zeros = std::max<int64_t>(-tokens.begin, 0);
      tiles::store_input_grads(grads, *inputs_, channel_,
                               {chunk.offset + tokens.begin + zeros, tokens.count - zeros},
                               result_.data() + zeros);
    }
  }

 private:
  static Range from_the_end(const Chunk& chunk, int64_t tile) {
    const int64_t end = chunk.tokens - tile * tiles::kTokens;
    const int64_t count = std::min(tiles::kTokens, round_up(end, simd::kBlock));
    return {end - count, count};
  }

  float* states_at(int64_t token) const { return states_.data() + (remembers_ ? token : 0); }

  /// Loads a tile, and fills `states` with the state before each of its blocks.
  void advance(const Chunk& chunk, Range tokens, float* states, State& state) {
    tiles::load_gated(input_.data(), inputs_->x2, inputs_->v, channel_, chunk, tokens);
    simd_->multiply_rows(states, input_.data(), blocks_.write.data(), tokens.count, false);
    simd_->scan(states, tokens.count / kSide, kSide, state.data(), blocks_.decay.data());
  }

  /// `advance` in reverse. `adjoints_` comes with what each block's outputs ask of the state before it;
  /// `result_` is left with the inputs' gradient by way of the states.
  void retreat(const Chunk& chunk, Range tokens, const float* states, State& adjoint) {
    const int64_t n = tokens.count;
    tiles::load_gated(input_.data(), inputs_->x2, inputs_->v, channel_, chunk, tokens);
    simd_->scan(adjoints_.data() + n - kSide, n / kSide, -kSide, adjoint.data(), blocks_.decay.data());
    simd_->sum_outer(block_grads_.write.data(), input_.data(), adjoints_.data(), n);
    simd_->sum_products(block_grads_.decay.data(), states, adjoints_.data(), n);
    simd_->multiply_rows(result_.data(), adjoints_.data(), backwards_.write.data(), n, false);
  }

  ModalBlocks<float> blocks_;
  ModalBlocks<float> backwards_;
  ModalBlocks<double> block_grads_;
  const simd::Primitives* simd_ = &simd::active();
  const GatedRows* inputs_;
  bool remembers_;
  int64_t channel_ = 0;
  Scratch states_;
  Scratch input_{tiles::kTokens};
  Scratch grad_{tiles::kTokens};
  Scratch adjoints_{tiles::kTokens};
  Scratch result_{tiles::kTokens};
};

using Visit = std::function<void(Walk& walk, int64_t channel, size_t chunk)>;

/// Visits every chunk of every channel. For a backward pass, `mode_grads` gets the modes' gradients.
void walk_all(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks, Modes* mode_grads,
              const Visit& visit) {
  const Untracked untracked;
  tiles::require_fit(inputs, chunks);
  TORCH_CHECK(modes.rate.size(0) == inputs.v.size(0), "modes ", modes.rate.sizes(), " do not fit ",
              inputs.v.sizes());
  const GatedRows rows = GatedRows::of(inputs);
  const ModeArrays arrays = ModeArrays::of(modes);
  const ModeArrays grads = mode_grads != nullptr ? arrays.empty_like() : ModeArrays{};
  int64_t longest = 1;
  for (const Chunk& chunk : chunks) longest = std::max(longest, chunk.tokens);

  tiles::for_channels(inputs.v.size(0), [&](Range channels) {
    Walk walk(rows, mode_grads != nullptr ? longest : 0);
    for (int64_t channel = channels.begin; channel < channels.end(); ++channel) {
      walk.begin_channel(channel, arrays[channel]);
      for (size_t chunk = 0; chunk < chunks.size(); ++chunk) visit(walk, channel, chunk);
      if (mode_grads != nullptr) pull_back(arrays[channel], walk.block_grads(), grads[channel]);
    }
  });
  if (mode_grads != nullptr) *mode_grads = grads.modes;
}

Tensors convolve_backward(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const States& entering, const Rows& grad_out) {
  const GatedRows grads = GatedRows::empty_like(inputs);
  const States entering_grads(entering.tensor().defined() ? at::empty_like(entering.tensor()) : at::Tensor());
  Modes mode_grads;
  walk_all(inputs, modes, chunks, &mode_grads, [&](Walk& walk, int64_t channel, size_t chunk) {
    walk.convolve(chunks[chunk], entering.get(chunk, channel), grads.x1, grad_out);
    entering_grads.set(chunk, channel, walk.convolve_backward(chunks[chunk], grad_out, grads));
    grads.clear(channel, tiles::padding_of(chunks[chunk]));
  });
  return {grads.x1.tensor(),  grads.x2.tensor(), grads.v.tensor(),       mode_grads.rate,
          mode_grads.residue, mode_grads.bias,   entering_grads.tensor()};
}

Tensors left_states_backward(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                             const States& state_grads) {
  const GatedRows grads = GatedRows::empty_like(inputs);
  Modes mode_grads;
  walk_all(inputs, modes, chunks, &mode_grads, [&](Walk& walk, int64_t channel, size_t chunk) {
    walk.left_state(chunks[chunk]);
    walk.left_state_backward(chunks[chunk], state_grads.get(chunk, channel), grads);
    grads.clear(channel, tiles::padding_of(chunks[chunk]));
  });
  return {grads.x2.tensor(), grads.v.tensor(), mode_grads.rate};
}

}  // namespace

at::Tensor modal_convolve(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks,
                          const at::Tensor& entering) {
  const States states(entering.defined() ? entering.detach() : entering);
  const Rows out = Rows::empty_like(inputs.v);
  walk_all(inputs, modes, chunks, nullptr, [&](Walk& walk, int64_t channel, size_t chunk) {
    walk.convolve(chunks[chunk], states.get(chunk, channel), out, walk.inputs().x1);
    out.clear(channel, tiles::padding_of(chunks[chunk]));
  });
  return attach_pullback(
      out.tensor().to(inputs.v.scalar_type()),
      {inputs.x1, inputs.x2, inputs.v, modes.rate, modes.residue, modes.bias, entering},
      [=](const at::Tensor& grad) { return convolve_backward(inputs, modes, chunks, states, Rows(grad)); });
}

at::Tensor modal_left_states(const Gated& inputs, const Modes& modes, const std::vector<Chunk>& chunks) {
  const Gated ungated{.x2 = inputs.x2, .v = inputs.v};
  const States states(at::empty({std::ssize(chunks), modes.rate.size(0), modes.rate.size(1)}, at::kDouble));
  walk_all(ungated, modes, chunks, nullptr, [&](Walk& walk, int64_t channel, size_t chunk) {
    states.set(chunk, channel, walk.left_state(chunks[chunk]));
  });
  return attach_pullback(
      states.tensor().to(at::kFloat), {inputs.x2, inputs.v, modes.rate},
      [=](const at::Tensor& grad) { return left_states_backward(ungated, modes, chunks, States(grad)); });
}

}  // namespace cplab
