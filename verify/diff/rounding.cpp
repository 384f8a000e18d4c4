#include "verify/diff/rounding.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace cplab::diff {
namespace {

/// Fewer values than this, or whole numbers, or a few over and over, may fit a short type by design.
constexpr int64_t kTellingValues = 8;
constexpr int64_t kSampled = 4096;

constexpr double kOutlier = 16;  // Times the median.

/// The root mean square along `axis`, in float64, with outliers cut down: a masked logit or a massive
/// activation says nothing of the rounding beside it.
at::Tensor bulk_size(const at::Tensor& sizes, int64_t axis) {
  const at::Tensor median = std::get<0>(sizes.masked_fill(sizes == 0, NAN).nanmedian(axis, /*keepdim=*/true));
  const at::Tensor bulk = sizes.minimum(kOutlier * median.nan_to_num(0));
  return at::linalg_vector_norm(bulk, 2, axis, /*keepdim=*/true, at::kDouble) / std::sqrt(sizes.size(axis));
}

Precision precision_of(const at::Tensor& tensor) {
  using enum Precision;
  if (!tensor.is_floating_point()) return exact;
  if (tensor.scalar_type() == at::kBFloat16) return bfloat16;
  if (tensor.scalar_type() == at::kHalf) return float16;
  const at::Tensor values = tensor.nan_to_num(0, 0, 0).flatten();
  const at::Tensor fractions = values.masked_select(values != values.round());
  const at::Tensor sample = fractions.slice(0, 0, std::nullopt, fractions.numel() / kSampled + 1);
  if (std::get<0>(at::_unique(sample)).numel() >= kTellingValues) {
    for (const auto& [type, precision] :
         {std::pair(at::kBFloat16, bfloat16), {at::kHalf, float16}, {at::kFloat, float32}}) {
      if (values.to(type).to(values.scalar_type()).equal(values)) return precision;
    }
  }
  return tensor.scalar_type() == at::kFloat ? float32 : float64;
}

}  // namespace

Precision precision_of(const std::vector<at::Tensor>& tensors) {
  Precision coarsest = Precision::exact;
  for (const at::Tensor& tensor : tensors) coarsest = std::max(coarsest, precision_of(tensor));
  return coarsest;
}

double relative_tolerance(Precision precision) {
  // 16 eps in 16-bit types, whose sums are kept in float32, and 1,024 eps in those that sum in themselves.
  return std::array{0.0, 0x1p-42, 0x1p-13, 0x1p-6, 0x1p-3}.at(static_cast<size_t>(precision));
}

at::Tensor ordinary_sizes(const at::Tensor& values) {
  const at::Tensor size = values.nan_to_num(0, 0, 0).abs_();
  return size.masked_fill_(size > 1e30, 0);
}

at::Tensor typical_size(const at::Tensor& reference) {
  const at::Tensor size = reference.nan_to_num(0, 0, 0).abs_();
  const at::Tensor ordinary = ordinary_sizes(reference);
  const at::Tensor of_token = bulk_size(ordinary, 1);
  const at::Tensor of_feature = bulk_size(ordinary, 0);
  const double overall = std::max(bulk_size(of_token, 0).item<double>(), 1e-300);
  const auto narrowed = [&](const at::Tensor& wide) { return wide.to(size.scalar_type()); };
  return (narrowed(of_token) * narrowed((of_feature / overall).clamp_min(1)))
      .clamp_min_(narrowed(of_feature))
      .clamp_min_(size);
}

}  // namespace cplab::diff
