#include "bench/presets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/error.hpp"

namespace cplab::bench {
namespace {

struct Layer {
  int64_t hidden;
  int64_t heads;
  int64_t kv_heads;
  int64_t fir_groups = 0;  ///< Of the short and medium filters. The long one has a group for each channel.
};

constexpr int64_t kHeadDim = 128;

/// From NeMo's configurations, in the order of `Preset`.
constexpr auto kLayers = std::to_array<Layer>({
    {.hidden = 4096, .heads = 32, .kv_heads = 32, .fir_groups = 256},
    {.hidden = 8192, .heads = 64, .kv_heads = 64, .fir_groups = 512},
    {.hidden = 4096, .heads = 32, .kv_heads = 8},
    {.hidden = 8192, .heads = 64, .kv_heads = 8},
    {.hidden = 5120, .heads = 64, .kv_heads = 8},
});

const Layer& layer_of(Preset preset) {
  return kLayers.at(static_cast<size_t>(preset));
}

}  // namespace

std::vector<Op> ops_of(Preset preset) {
  if (layer_of(preset).fir_groups == 0) return {Op::attention};
  return {Op::attention, Op::hyena_short, Op::hyena_medium, Op::hyena_long};
}

Shape with_preset(Shape shape, Preset preset, Op op, int tp) {
  const Layer& layer = layer_of(preset);
  if (layer.heads % tp != 0) {
    throw InputError(
        fmt::format("--tp {} does not divide the {} heads of {}.", tp, layer.heads, name_of(preset)),
        fmt::format("Use a power of two up to {}.", layer.heads));
  }
  shape.preset = preset;
  shape.heads = layer.heads / tp;
  shape.kv_heads = std::max<int64_t>(layer.kv_heads / tp, 1);  // Past that, Megatron repeats them.
  shape.head_dim = kHeadDim;
  shape.channels = layer.hidden / tp;
  if (layer.fir_groups > 0 && (op == Op::hyena_short || op == Op::hyena_medium))
    shape.groups = layer.fir_groups / tp;
  return shape;
}

std::optional<std::string> preset_obstacle(const Row& row) {
  const std::optional<Preset> preset = row.shape.preset;
  if (!preset || row.op == Op::shard || row.op == Op::merge ||
      std::ranges::count(ops_of(*preset), row.op) > 0)
    return std::nullopt;
  return row.op == Op::model ? "a preset is one layer, and model runs a tiny one of its own"
                             : fmt::format("{} has no {} layer", name_of(*preset), name_of(row.op));
}

}  // namespace cplab::bench
