#include "bench/operators/hyena.hpp"

#include <algorithm>
#include <numeric>

#include "bench/operators/table.hpp"
#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

RankKernel fir_kernel(HyenaKind kind, const Row& row, const Layout& layout, int rank) {
  RankKernel kernel{.prepare = [kind](const Tensors& all) {
    return Tensors{all[0], all[1], all[2], fir_taps(weights_in(all, kind), all[0].size(0))};
  }};
  if (row.strategy == Strategy::all_to_all) {
    kernel.run = [layout](const Tensors& all, const Group& cp) {
      return convolve_by_all_to_all(gated_in(all), whole_fir(all[3]), layout, cp);
    };
  } else {
    kernel.run = [chunks = layout.chunks(rank), halo = plan_halo(layout, rank, taps_of(kind) - 1)](
                     const Tensors& all, const Group& cp) {
      return fir_by_halo(gated_in(all), all[3], chunks, halo, cp);
    };
  }
  return kernel;
}

RankKernel modal_kernel(const Row& row, const Layout& layout) {
  return {.prepare =
              [](const Tensors& all) {
                const Modes modes = modes_of(weights_in(all, HyenaKind::long_modal), all[0].size(0));
                return Tensors{all[0], all[1], all[2], modes.rate, modes.residue, modes.bias};
              },
          .run =
              [layout, strategy = row.strategy](const Tensors& all, const Group& cp) {
                const Modes modes{all[3], all[4], all[5]};
                if (strategy == Strategy::state) return modal_by_state(gated_in(all), modes, layout, cp);
                return convolve_by_all_to_all(gated_in(all), whole_modal(modes), layout, cp);
              }};
}

RankKernel hyena_kernel(const KernelContext& context, HyenaKind kind) {
  const Row& row = context.row;
  if (row.kernel == Kernel::stock) return stock_hyena_kernel(context, kind);
  if (kind == HyenaKind::long_modal) return modal_kernel(row, context.layout);
  return fir_kernel(kind, row, context.layout, context.rank);
}

Operator::Traits hyena_traits(std::string_view name, HyenaKind kind) {
  const bool is_long = kind == HyenaKind::long_modal;
  Operator::Traits traits{.name = name,
                          .strategies = {is_long ? Strategy::state : Strategy::halo, Strategy::all_to_all},
                          .runs_by_default = true,
                          .has_stock_kernel = true,
                          .unit_name = "filter group",
                          .lane_name = "channel"};
  traits.subject_function = is_long ? SubjectFunction::modal_filter : SubjectFunction::gated_convolution;
  if (!is_long) traits.taps = taps_of(kind);
  return traits;
}

/// Hyena's gated causal convolution, with a filter of one of Evo2's three kinds.
class HyenaOperator final : public KernelOperator {
 public:
  HyenaOperator(std::string_view label, HyenaKind kind)
      : KernelOperator(hyena_traits(label, kind)), kind_(kind) {}

  Json shape_json(const Row& row) const override {
    Json json{{"channels", row.shape.channels}, {"groups", units(row)}};
    if (row.omits_gates) json["gated"] = false;
    json["layout"] = name_of(row.shape.layout);
    return json;
  }

  int64_t width(const Row& row) const override { return row.shape.channels; }

  /// A unit is a group of channels that share a filter. The default is Evo2's: one channel for each long
  /// filter, and 16 for each of the others.
  int64_t units(const Row& row) const override {
    const int64_t channels = row.shape.channels;
    return row.shape.groups.value_or(is_long() ? channels : channels / std::gcd<int64_t>(channels, 16));
  }

  int64_t lanes(const Row& row) const override { return row.shape.channels / units(row); }

  void validate(const Row& row) const override {
    require_multiple("--channels", row.shape.channels, "--groups", units(row));
  }

  bool is_layer_of(const PresetSizes& sizes) const override { return sizes.fir_groups > 0; }

  void apply_preset(Shape& shape, const PresetSizes& sizes, int tp) const override {
    if (is_layer_of(sizes) && !is_long()) shape.groups = sizes.fir_groups / tp;
  }

  /// The forward pass reads three tensors and writes one. The backward pass reads four and writes three.
  std::optional<int64_t> bytes_moved(const Row& row) const override {
    return (row.backward() ? 11 : 4) * row.layout().local_slots() * width(row) * row.value_bytes();
  }

  /// Each value takes a multiply-add for each tap, or two for each mode: one to advance its state and one to
  /// read it. The backward pass takes twice as many. The short filter has too few to matter.
  std::optional<double> flops(const Row& row) const override {
    if (kind_ == HyenaKind::short_fir) return std::nullopt;
    return 2 * real(is_long() ? 2 * kModalOrder : kMediumTaps) * real(row.tokens()) * real(width(row)) *
           (row.backward() ? 3 : 1);
  }

  int64_t divided_features(const Row& row) const override { return row.shape.channels; }

  /// A slot holds x1, x2, v and the output.
  double values_per_slot(const Row& row) const override { return 4 * real(width(row)); }

  double workspace_bytes_per_slot(const Row& row) const override {
    // This counts float32 values for each channel. A tuned kernel on one rank needs next to none.
    double floats = 0;
    if (row.kernel == Kernel::stock) floats = (is_long() ? 6 : 3.3) * (row.backward() ? 2.3 : 1);
    if (row.cp == 1) return 4 * floats * real(width(row));

    const Layout layout = row.layout();
    const double chunks_per_slot =
        real(layout.packing().documents() * layout.chunks_per_rank()) / real(layout.local_slots());
    if (row.strategy == Strategy::all_to_all) {  // The exchange needs two tensors of the row's dtype.
      floats = std::max(floats, real(row.value_bytes()) / 2);
    } else if (is_long()) {  // A rank gathers the state of every chunk.
      floats += 2.5 * real(kModalOrder * row.cp) * chunks_per_slot;
    } else {  // A halo reaches at most to its document's start, and a rank holds several copies of it.
      const double before = real(row.tokens()) / real(2 * layout.packing().documents());
      floats += (row.backward() ? 7 : 2.5) * std::min(real(taps_of(kind_)), before) * chunks_per_slot;
    }
    return 4 * floats * real(width(row));
  }

  double reference_bytes(const Row& row, int64_t lanes) const override {
    if (kind_ == HyenaKind::short_fir) return real(lanes) * (row.backward() ? 200 : 100);
    return real(lanes) * (row.backward() ? 480 : 280);  // These two are convolved by FFT.
  }

 private:
  bool is_long() const { return kind_ == HyenaKind::long_modal; }

  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    std::vector<Operand> operands;
    for (const char* label : {"x1", "x2", "v"})
      operands.push_back(activation(label, random.normal({row.shape.channels, tokens}), 1, 0));
    const HyenaWeights weights = random.hyena_weights(kind_, row.shape.channels, units(row));
    operands.push_back({"filter", weights.filter});
    operands.push_back({"bias", weights.bias});
    if (kind_ != HyenaKind::short_fir) operands.back().lane_axis = 0;  // These have a bias for each channel.
    if (weights.decay_rates.defined())
      operands.push_back({.name = "decay_rates", .value = weights.decay_rates, .is_constant = true});

    return {.operands = operands,
            .reference =
                [kind = kind_](const Tensors& all) {
                  return reference::hyena(gated_in(all), weights_in(all, kind));
                },
            .kernel = [kind = kind_](const KernelContext& context) { return hyena_kernel(context, kind); }};
  }

  HyenaKind kind_;
};

}  // namespace

const Operator* operators::hyena_short() {
  static const HyenaOperator instance("hyena-short", HyenaKind::short_fir);
  return &instance;
}

const Operator* operators::hyena_medium() {
  static const HyenaOperator instance("hyena-medium", HyenaKind::medium_fir);
  return &instance;
}

const Operator* operators::hyena_long() {
  static const HyenaOperator instance("hyena-long", HyenaKind::long_modal);
  return &instance;
}

}  // namespace cplab::bench
