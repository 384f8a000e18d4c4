#include "kernels/hyena/filters.hpp"

#include <ATen/ATen.h>

namespace cplab {
namespace {

at::Tensor per_channel(const at::Tensor& per_group, int64_t channels) {
  const int64_t groups = per_group.size(0);
  TORCH_CHECK(channels % groups == 0, groups, " groups do not divide ", channels, " channels");
  return groups == channels ? per_group : per_group.repeat_interleave(channels / groups, 0);
}

at::Tensor channel_bias(const HyenaWeights& weights, int64_t channels) {
  if (weights.bias.defined()) return per_channel(weights.bias.to(at::kDouble), channels);
  return at::zeros({channels}, weights.filter.options().dtype(at::kDouble));
}

}  // namespace

at::Tensor medium_decay_rates(int64_t groups, double log_min, double log_max) {
  return at::logspace(log_min, log_max, groups, /*base=*/10, at::kDouble);
}

at::Tensor fir_taps(const HyenaWeights& weights, int64_t channels) {
  at::Tensor taps = weights.filter.to(at::kDouble);
  const int64_t count = taps.size(1);
  if (weights.kind == HyenaKind::medium_fir) {
    taps =
        (taps *
         at::outer(weights.decay_rates.to(taps.device()), at::linspace(0, -1, count, taps.options())).exp())
            .flip(1);
  }
  const at::Tensor bias = at::constant_pad_nd(channel_bias(weights, channels).unsqueeze(1), {count - 1, 0});
  return (per_channel(taps, channels) + bias).to(at::kFloat);
}

Modes Modes::channels(Range range) const {
  return {rate.narrow(0, range.begin, range.count), residue.narrow(0, range.begin, range.count),
          bias.narrow(0, range.begin, range.count)};
}

Modes modes_of(const HyenaWeights& weights, int64_t channels) {
  const auto parts = per_channel(weights.filter.to(at::kDouble), channels).unbind(1);
  return {(parts[0] + parts[1]).exp(), parts[2], channel_bias(weights, channels)};
}

}  // namespace cplab
