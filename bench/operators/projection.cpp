#include "bench/operators/kernel_operator.hpp"
#include "bench/operators/stock_chunks.hpp"
#include "bench/operators/table.hpp"
#include "kernels/hyena/hyena.hpp"
#include "step/reference/operators.hpp"

namespace cplab::bench {
namespace {

constexpr int64_t kProjectionTaps = 3;

/// The operands are the projection, [channels, slots], and its taps, whose last multiplies the current token.
RankKernel projection_kernel(const KernelContext& context) {
  const Row& row = context.row;
  const std::vector<Chunk> chunks = context.layout.chunks(context.rank);
  const HaloPlan halo = plan_halo(context.layout, context.rank, kProjectionTaps - 1);
  if (row.kernel == Kernel::tuned) {
    return {.prepare = [](const Tensors& all) { return Tensors{all[0], widened(all[1])}; },
            .run = [=](const Tensors& all,
                       const Group& cp) { return fir_by_halo({.v = all[0]}, all[1], chunks, halo, cp); }};
  }
  const StockChunks pieces(chunks, halo, 1);
  const StockConvolution convolution(
      {row.op->width(row), pieces.input_lengths(), kProjectionTaps, scalar_type(row.dtype), row.backward()},
      context.device);
  return {.prepare =
              [=](const Tensors& operands) {
                Tensors all = convolution.prepare(widened(operands[1]).flip(1));
                all.insert(all.begin(), operands[0]);
                return all;
              },
          .run =
              [=](const Tensors& all, const Group& cp) {
                return pieces.join(pieces.convolve(all[0], pieces.split(all[0]), convolution,
                                                   std::span(all).subspan(1), cp));
              },
          .method = convolution.method()};
}

/// The convolution that every Hyena layer of Evo2 applies to its input projection, before it splits that into
/// x1, x2 and v. It therefore has three times the layer's channels. Each has a filter of its own, and there
/// are no gates.
class ProjectionOperator final : public KernelOperator {
 public:
  ProjectionOperator()
      : KernelOperator({.name = "hyena-projection",
                        .strategies = {Strategy::halo},
                        .has_stock_kernel = true,
                        .unit_name = "channel"}) {}

  Json shape_json(const Row& row) const override {
    return {{"channels", row.shape.channels}, {"layout", name_of(row.shape.layout)}};
  }

  int64_t width(const Row& row) const override { return 3 * row.shape.channels; }
  int64_t units(const Row& row) const override { return width(row); }
  bool is_layer_of(const PresetSizes& sizes) const override { return sizes.fir_groups > 0; }

  /// The forward pass reads one tensor and writes one. The backward pass reads two and writes one.
  std::optional<int64_t> bytes_moved(const Row& row) const override {
    return (row.backward() ? 5 : 2) * row.layout().local_slots() * width(row) * row.value_bytes();
  }

  double values_per_slot(const Row& row) const override { return 2 * real(width(row)); }

  double workspace_bytes_per_slot(const Row& row) const override {
    return row.kernel == Kernel::stock ? real(width(row) * row.value_bytes()) * (row.backward() ? 4 : 2) : 0;
  }

  double reference_bytes(const Row& row, int64_t /*lanes*/) const override {
    return row.backward() ? 200 : 100;
  }

 private:
  OperatorInstance draw_float32(const Row& row, int64_t tokens, Random& random) const override {
    return {.operands = {activation("x", random.normal({width(row), tokens}), 1, 0),
                         {"filter", random.normal({width(row), kProjectionTaps}, 0.6)}},
            .reference =
                [](const Tensors& all) {
                  return reference::hyena({.v = all[0]}, {HyenaKind::short_fir, all[1]});
                },
            .kernel = projection_kernel};
  }
};

}  // namespace

const Operator* operators::hyena_projection() {
  static const ProjectionOperator instance;
  return &instance;
}

}  // namespace cplab::bench
