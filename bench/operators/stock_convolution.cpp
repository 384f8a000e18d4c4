#include "bench/operators/stock_convolution.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "bench/operators/method_choice.hpp"

namespace cplab::bench {
namespace {

// Beyond these lengths of filter, a method is not worth its trial.
constexpr int64_t kMostShiftedLags = 16;
constexpr int64_t kMostDirectLags = 1024;

/// A trial on the CPU takes only as many channels as make this many values, which is too many to stay in the
/// caches.
constexpr int64_t kTrialValues = int64_t{1} << 23;
constexpr int64_t kFineLags = 64;

/// Returns the size of a block FFT. About an eighth of each block overlaps the one before.
int64_t block_size(int64_t lags) {
  return std::max<int64_t>(8 * static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(lags))), 256);
}

/// On a CPU with AVX512-FP16, oneDNN never finishes generating its float16 kernel for some depthwise shapes,
/// such as 3 channels of 128 taps. So float16 is widened on every CPU.
at::Tensor by_conv1d(const at::Tensor& rows, const at::Tensor& filter) {
  const at::ScalarType type =
      rows.is_cpu() && rows.scalar_type() == at::kHalf ? at::kFloat : rows.scalar_type();
  return at::conv1d(rows.to(type).unsqueeze(0), filter.to(type), {}, 1, filter.size(2) - 1, 1, rows.size(0))
      .squeeze(0);
}

}  // namespace

StockConvolution::StockConvolution(Demand demand, const Device& device) : demand_(std::move(demand)) {
  std::vector<int64_t>& lengths = demand_.lengths;
  std::erase(lengths, 0);
  std::ranges::sort(lengths);
  lengths.erase(std::ranges::unique(lengths).begin(), lengths.end());
  if (lengths.empty() || demand_.channels == 0) return;

  const int64_t lags = demand_.lags;
  std::vector<Method> methods;
  if (lags <= kMostShiftedLags) methods.push_back(Method::shifted);
  if (lags <= kMostDirectLags) methods.push_back(Method::conv1d);
  if (block_size(lags) < lengths.back()) methods.push_back(Method::block_fft);
  methods.push_back(Method::fft);

  // A GPU needs every channel to be busy.
  const int64_t rows = device.is_cpu()
                           ? std::clamp<int64_t>(kTrialValues / lengths.back(), 1, demand_.channels)
                           : demand_.channels;
  std::vector<int64_t> shape{rows, rows};
  shape[demand_.token_axis] = lengths.back();
  std::vector<MethodSetUp> trials;
  for (const Method method : methods) {
    trials.emplace_back([&, method] {
      method_ = method;
      return [this, z = trial_tensor(shape, demand_.dtype, device, demand_.backward),
              prepared = prepare(trial_tensor({rows, lags}, at::kFloat, device, /*learns=*/false))] {
        z.mutable_grad().reset();
        for (const at::Tensor& tensor : prepared) tensor.requires_grad_(demand_.backward);
        finish_trial_step((*this)(z, prepared));
      };
    });
  }
  method_ = methods[choose_fastest(trials, device)];
}

const char* StockConvolution::method() const {
  return std::array{"shifted", "conv1d", "block-fft", "fft"}.at(static_cast<size_t>(method_));
}

Tensors StockConvolution::prepare(const at::Tensor& filter) const {
  if (method_ == Method::shifted) return {filter.t().contiguous().to(demand_.dtype)};
  if (method_ == Method::conv1d) return {filter.flip(1).unsqueeze(1).to(demand_.dtype)};
  if (demand_.backward || filter.size(0) == 0) return {filter};
  if (method_ == Method::block_fft) return {transform(filter, demand_.lags)};
  Tensors spectra;
  for (const int64_t length : demand_.lengths) spectra.push_back(transform(filter, length));
  return spectra;
}

at::Tensor StockConvolution::operator()(const at::Tensor& z, std::span<const at::Tensor> prepared) const {
  if (z.numel() == 0) return z;
  if (method_ == Method::shifted) return by_shifts(z, prepared[0]);
  const at::Tensor rows = z.movedim(demand_.token_axis, 1);
  const at::Tensor result =
      method_ == Method::conv1d ? by_conv1d(rows, prepared[0]) : by_fft(widened(rows), prepared);
  const at::Tensor y = result.narrow(1, 0, rows.size(1)).to(z.scalar_type());
  return demand_.token_axis == 1 ? y : y.t().contiguous();
}

/// Adds up the input once for each lag, shifted and scaled. `taps` is [lags, channels].
at::Tensor StockConvolution::by_shifts(const at::Tensor& z, const at::Tensor& taps) const {
  const int64_t axis = demand_.token_axis;
  const int64_t length = z.size(axis);
  const int64_t reach = std::min(demand_.lags, length) - 1;
  const Tensors weights = taps.unsqueeze(axis + 1).unbind(0);
  at::Tensor y = z * weights[0];
  if (!demand_.backward) {
    for (int64_t lag = 1; lag <= reach; ++lag)
      y.narrow(axis, lag, length - lag).addcmul_(z.narrow(axis, 0, length - lag), weights[lag]);
    return y;
  }
  // Autograd copies the whole of y for each change to a part of it, so this pads the input once instead.
  const at::Tensor padded = at::constant_pad_nd(
      z, axis == 1 ? std::vector<int64_t>{reach, 0} : std::vector<int64_t>{0, 0, reach, 0});
  for (int64_t lag = 1; lag <= reach; ++lag)
    y.addcmul_(padded.narrow(axis, reach - lag, length), weights[lag]);
  return y;
}

/// Returns at least as many tokens as z has. The block FFT is overlap-save: each block starts lags - 1 tokens
/// early, and drops the outputs into which its circular convolution has wrapped.
at::Tensor StockConvolution::by_fft(const at::Tensor& z, std::span<const at::Tensor> prepared) const {
  const int64_t length = z.size(1);
  const int64_t size = fft_size(length);
  const auto circular = [&](const at::Tensor& signal, const at::Tensor& spectrum) {
    const at::Tensor transformed = at::fft_rfft(signal, size);
    return at::fft_irfft(demand_.backward ? transformed * spectrum : transformed.mul_(spectrum), size, -1,
                         "forward");
  };
  if (method_ == Method::fft) {
    return circular(
        z, demand_.backward
               ? transform(prepared[0], length)
               : prepared[std::ranges::lower_bound(demand_.lengths, length) - demand_.lengths.begin()]);
  }
  const int64_t overlap = demand_.lags - 1;
  const int64_t hop = size - overlap;
  const at::Tensor blocks =
      at::constant_pad_nd(z, {overlap, round_up(length, hop) - length}).unfold(1, size, hop);
  const at::Tensor spectrum = demand_.backward ? transform(prepared[0], demand_.lags) : prepared[0];
  return circular(blocks, spectrum.unsqueeze(1)).narrow(2, overlap, hop).flatten(1);
}

/// For one FFT of the whole input, this is the first size with only small prime factors at which the circular
/// convolution does not wrap round.
int64_t StockConvolution::fft_size(int64_t length) const {
  if (method_ == Method::block_fft) return block_size(demand_.lags);
  const int64_t needed = length + std::min(demand_.lags, length) - 1;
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
  return at::fft_rfft(demand_.lags > length ? filter.narrow(1, 0, length) : filter, fft_size(length), -1,
                      "forward");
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
