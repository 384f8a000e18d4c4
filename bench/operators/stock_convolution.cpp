#include "bench/operators/stock_convolution.hpp"

#include <algorithm>
#include <bit>

#include "runtime/memory.hpp"

namespace cplab::bench {
namespace {

constexpr int64_t kMostDirectLags = 1024;  // Beyond this conv1d is not worth the trial.
constexpr int64_t kTrialChannels = 32;
constexpr int64_t kFineLags = 64;

}  // namespace

StockConvolution::StockConvolution(int64_t channels, const std::vector<int64_t>& lengths, int64_t lags,
                                   bool backward, const Device& device)
    : lags_(lags), backward_(backward) {
  for (const int64_t length : lengths) {
    if (length > 0 && std::ranges::find(lengths_, length) == lengths_.end()) lengths_.push_back(length);
  }
  if (lags > kMostDirectLags || lengths_.empty() || channels == 0) return;

  const Unmetered unmetered;
  const int64_t rows = device.is_cpu() ? std::min(channels, kTrialChannels)
                                       : channels;  // A GPU needs every channel to be busy.
  const at::Tensor z = at::ones({rows, std::ranges::max(lengths_)}, device.torch()).requires_grad_(backward);
  const auto best_seconds = [&](bool by_fft) {
    by_fft_ = by_fft;
    const Tensors prepared = prepare(z.new_ones({rows, lags}));
    for (const at::Tensor& tensor : prepared) tensor.requires_grad_(backward);
    double best = INFINITY;
    for (int trial = 0; trial < 3; ++trial) {
      const auto stopwatch = device.stopwatch(Timing::compute);
      stopwatch->resume();
      const at::Tensor y = (*this)(z, prepared);
      if (backward) y.backward(z.detach());
      stopwatch->pause();
      best = std::min(best, stopwatch->seconds());
    }
    return best;
  };
  const double direct = best_seconds(false);
  by_fft_ = best_seconds(true) < direct;
}

Tensors StockConvolution::prepare(const at::Tensor& filter) const {
  if (!by_fft_) return {filter.flip(1).unsqueeze(1)};
  if (backward_ || filter.size(0) == 0) return {filter};
  Tensors spectra;
  for (const int64_t length : lengths_) spectra.push_back(transform(filter, length));
  return spectra;
}

at::Tensor StockConvolution::operator()(const at::Tensor& z, std::span<const at::Tensor> prepared) const {
  if (z.numel() == 0) return z;
  const int64_t length = z.size(1);
  if (!by_fft_) {
    return at::conv1d(z.unsqueeze(0), prepared[0], {}, 1, lags_ - 1, 1, z.size(0))
        .squeeze(0)
        .narrow(1, 0, length);
  }
  const int64_t size = fft_size(length);
  const at::Tensor spectrum = backward_ ? transform(prepared[0], length)
                                        : prepared[std::ranges::find(lengths_, length) - lengths_.begin()];
  const at::Tensor product =
      backward_ ? at::fft_rfft(z, size) * spectrum : at::fft_rfft(z, size).mul_(spectrum);
  return at::fft_irfft(product, size, -1, "forward").narrow(1, 0, length);
}

/// Returns the first size with only small prime factors at which the circular convolution does not wrap
/// round.
int64_t StockConvolution::fft_size(int64_t length) const {
  const int64_t needed = length + std::min(lags_, length) - 1;
  const int64_t unit =
      std::max<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(needed))) / 8, 1);
  for (const int64_t factor : {8, 9, 10, 12, 15}) {
    if (factor * unit >= needed) return factor * unit;
  }
  return 16 * unit;
}

/// The filter's transform includes the factor 1 / size, which saves the inverse transform a pass over the
/// data.
at::Tensor StockConvolution::transform(const at::Tensor& filter, int64_t length) const {
  return at::fft_rfft(lags_ > length ? filter.narrow(1, 0, length) : filter, fft_size(length), -1, "forward");
}

ModePowers::ModePowers(const at::Tensor& rate, int64_t lags) : lags_(lags) {
  // The clamp keeps float32 denormals, which are slow, out of the products.
  const auto powers = [&](const at::Tensor& at_lags) {
    return (-rate.unsqueeze(2) * at_lags).clamp_min(-30).exp().to(at::kFloat);
  };
  coarse_ = powers(at::arange(0, lags, kFineLags, rate.options())).mT();
  fine_ = powers(at::arange(kFineLags, rate.options()));
}

at::Tensor ModePowers::expand(const at::Tensor& weights) const {
  return at::bmm(coarse_ * weights.to(at::kFloat).unsqueeze(1), fine_).flatten(1).narrow(1, 0, lags_);
}

at::Tensor ModePowers::reduce(const at::Tensor& z) const {
  const at::Tensor blocks = at::constant_pad_nd(z, {round_up(lags_, kFineLags) - lags_, 0})
                                .unflatten(1, {coarse_.size(1), kFineLags});
  return (at::bmm(blocks, fine_.flip(2).mT()) * coarse_.flip(1)).sum(1);
}

}  // namespace cplab::bench
