// The Hyena strategies on stock convolutions. The exchanges are the same as the tuned kernels'.
#include <algorithm>

#include "bench/operators/hyena.hpp"
#include "bench/operators/stock_chunks.hpp"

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
        chunks_(by_all_to_all_ ? layout.coarsened(1).chunks(0) : layout.chunks(rank),
                row.strategy == Strategy::halo ? plan_halo(layout, rank, taps_of(kind_) - 1) : HaloPlan{}, 1),
        lags_(kind_ == HyenaKind::long_modal ? std::max<int64_t>(std::ranges::max(chunks_.input_lengths()), 1)
                                             : taps_of(kind_)),
        convolution_(
            {channels_.count, chunks_.input_lengths(), lags_, scalar_type(row.dtype), row.backward()},
            device) {}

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
      return inputs.gate(convolve(inputs.input(), prepared, cp));
    };
    return by_all_to_all_ ? convolve_by_all_to_all(gated_in(prepared), local, layout_, cp)
                          : local(gated_in(prepared), {}, {});
  }

  const char* method() const { return convolution_.method(); }

 private:
  at::Tensor convolve(const at::Tensor& z, const Tensors& prepared, const Group& cp) const {
    const Tensors inputs = chunks_.split(z);
    Tensors outputs =
        chunks_.convolve(z, inputs, convolution_, std::span(prepared).subspan(passes_state_ ? 5 : 3), cp);
    if (passes_state_) add_earlier_chunks(outputs, inputs, {prepared[3], prepared[4]}, cp);
    return chunks_.join(outputs);
  }

  void add_earlier_chunks(Tensors& outputs, const Tensors& inputs, const Modes& modes,
                          const Group& cp) const {
    std::vector<ModePowers> powers;
    Tensors left;
    for (const at::Tensor& input : inputs)
      left.push_back(powers.emplace_back(modes.rate, input.size(1)).reduce(widened(input)));
    const at::Tensor weights =
        entering_modal_states(at::stack(left), modes.rate, layout_, cp) * modes.residue * (-modes.rate).exp();
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] =
          (outputs[i] + powers[i].expand(weights[static_cast<int64_t>(i)])).to(outputs[i].scalar_type());
  }

  HyenaKind kind_;
  Layout layout_;
  bool by_all_to_all_;
  bool passes_state_;
  Range channels_;
  StockChunks chunks_;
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
