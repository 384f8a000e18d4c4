// The Hyena strategies on stock convolutions. The exchanges are the same as the tuned kernels'.
#include <algorithm>

#include "bench/operators/hyena.hpp"
#include "bench/operators/stock_convolution.hpp"
#include "kernels/autograd.hpp"

namespace cplab::bench {
namespace {

/// One rank's stock Hyena kernel. Its prepared tensors are x1, x2 and v, then the long filter's rates and
/// residues if state is passed between ranks, and then the tensors of StockConvolution::prepare.
class StockHyena {
 public:
  StockHyena(HyenaKind kind, const Row& row, const Layout& layout, int rank, const Device& device)
      : kind_(kind),
        layout_(layout),
        by_all_to_all_(row.strategy == Strategy::all_to_all),
        passes_state_(row.strategy == Strategy::state && layout.cp() > 1),
        channels_(by_all_to_all_ ? even_share(row.shape.channels, layout.cp(), rank)
                                 : Range{0, row.shape.channels}),
        chunks_(by_all_to_all_ ? layout.coarsened(1).chunks(0) : layout.chunks(rank)),
        halo_(row.strategy == Strategy::halo ? plan_halo(layout, rank, taps_of(kind_) - 1) : HaloPlan{}),
        lags_(kind_ == HyenaKind::long_modal ? std::max<int64_t>(std::ranges::max(input_lengths()), 1)
                                             : taps_of(kind_)),
        convolution_(channels_.count, input_lengths(), lags_, row.backward(), device) {}

  Tensors prepare(const Tensors& operands) const {
    Tensors all(operands.begin(), operands.begin() + 3);
    const HyenaWeights weights = weights_in(operands, kind_);
    at::Tensor filter;
    if (kind_ == HyenaKind::long_modal) {
      const Modes modes = modes_of(weights, operands[0].size(0)).channels(channels_);
      filter = ModePowers(modes.rate, lags_).expand(modes.residue) +
               at::constant_pad_nd(modes.bias.to(at::kFloat).unsqueeze(1), {0, lags_ - 1});
      if (passes_state_) all.insert(all.end(), {modes.rate, modes.residue});
    } else {
      filter = narrow(fir_taps(weights, operands[0].size(0)), 0, channels_).flip(1);
    }
    std::ranges::copy(convolution_.prepare(filter), std::back_inserter(all));
    return all;
  }

  at::Tensor run(const Tensors& prepared, const Group& cp) const {
    const auto local = [&](const Gated& inputs, Range /*channels*/, const std::vector<Chunk>& /*chunks*/) {
      return inputs.gate(convolve(widened(inputs.input()), prepared, cp).to(inputs.v.scalar_type()));
    };
    return by_all_to_all_ ? convolve_by_all_to_all(gated_in(prepared), local, layout_, cp)
                          : local(gated_in(prepared), {}, {});
  }

  const char* method() const { return convolution_.method(); }

 private:
  std::vector<int64_t> input_lengths() const {
    std::vector<int64_t> lengths;
    for (size_t i = 0; i < chunks_.size(); ++i)
      lengths.push_back(chunks_[i].tokens + (halo_.empty() ? 0 : halo_.columns[i].count));
    return lengths;
  }

  /// Returns each chunk's real tokens. It takes no needless view, because a view's backward pass costs a
  /// copy.
  Tensors split(const at::Tensor& z) const {
    std::vector<int64_t> sizes;
    for (const Chunk& chunk : chunks_) sizes.push_back(chunk.slots);
    Tensors pieces = sizes.size() == 1 ? Tensors{z} : z.split_with_sizes(sizes, 1);
    for (size_t i = 0; i < pieces.size(); ++i) {
      if (chunks_[i].tokens < sizes[i]) pieces[i] = pieces[i].narrow(1, 0, chunks_[i].tokens);
    }
    return pieces;
  }

  at::Tensor join(const Tensors& pieces) const {
    Tensors padded;
    for (size_t i = 0; i < pieces.size(); ++i) {
      padded.push_back(pieces[i]);
      if (const int64_t padding = chunks_[i].slots - chunks_[i].tokens; padding > 0)
        padded.push_back(pieces[i].new_zeros({channels_.count, padding}));
    }
    return padded.size() == 1 ? padded.front() : at::cat(padded, 1);
  }

  at::Tensor convolve(const at::Tensor& z, const Tensors& prepared, const Group& cp) const {
    const Tensors inputs = split(z);
    const at::Tensor halo = halo_.empty() ? at::Tensor() : exchange_halo(z, cp);
    const auto filter = std::span(prepared).subspan(passes_state_ ? 5 : 3);

    Tensors outputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!halo.defined()) {
        outputs.push_back(convolution_(inputs[i], filter));
        continue;
      }
      const at::Tensor extended = at::cat({narrow(halo, 1, halo_.columns[i]), inputs[i]}, 1);
      outputs.push_back(convolution_(extended, filter).narrow(1, halo_.columns[i].count, chunks_[i].tokens));
    }
    if (passes_state_) add_earlier_chunks(outputs, inputs, {prepared[3], prepared[4]}, cp);
    return join(outputs);
  }

  at::Tensor exchange_halo(const at::Tensor& z, const Group& cp) const {
    const at::Tensor tails = z.index_select(1, index_tensor(halo_.sent_slots, z));
    return attach_pullback(fetch_halo(tails, halo_, cp), {tails}, [this, cp](const at::Tensor& grad) {
      return Tensors{return_halo(grad, halo_, cp)};
    });
  }

  void add_earlier_chunks(Tensors& outputs, const Tensors& inputs, const Modes& modes,
                          const Group& cp) const {
    std::vector<ModePowers> powers;
    Tensors left;
    for (const at::Tensor& input : inputs)
      left.push_back(powers.emplace_back(modes.rate, input.size(1)).reduce(input));
    const at::Tensor weights =
        entering_modal_states(at::stack(left), modes, layout_, cp) * modes.residue * (-modes.rate).exp();
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = outputs[i] + powers[i].expand(weights[static_cast<int64_t>(i)]);
  }

  HyenaKind kind_;
  Layout layout_;
  bool by_all_to_all_;
  bool passes_state_;
  Range channels_;
  std::vector<Chunk> chunks_;
  HaloPlan halo_;
  int64_t lags_;
  StockConvolution convolution_;
};

}  // namespace

RankKernel stock_hyena_kernel(const KernelContext& context, HyenaKind kind) {
  const auto hyena =
      std::make_shared<const StockHyena>(kind, context.row, context.layout, context.rank, context.device);
  return {.prepare = [hyena](const Tensors& operands) { return hyena->prepare(operands); },
          .run = [hyena](const Tensors& prepared, const Group& cp) { return hyena->run(prepared, cp); },
          .method = hyena->method()};
}

}  // namespace cplab::bench
