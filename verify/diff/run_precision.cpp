#include "verify/diff/run_precision.hpp"

#include <algorithm>

#include "verify/diff/roles.hpp"

namespace cplab::diff {
namespace {

Precision stored_precision(const dumps::StoredTensor& tensor) {
  using enum dumps::Element;
  if (!tensor.element || !dumps::is_floating(*tensor.element)) return Precision::exact;
  if (tensor.element == bfloat16) return Precision::bfloat16;
  if (tensor.element == float16) return Precision::float16;
  return tensor.element == float32 ? Precision::float32 : Precision::float64;
}

}  // namespace

bool has_few_values(const dumps::StoredTensor& tensor) {
  return tensor.elements() < 16;
}

Precision precision_of(const Entry& entry) {
  Precision coarsest = Precision::exact;
  for (const Source& one : entry.values()) coarsest = std::max(coarsest, stored_precision(*one.tensor));
  for (const Source& one : entry.values()) {
    if (coarsest == Precision::bfloat16) break;
    coarsest = std::max(coarsest, precision_of(matrix_of(one, 0), stored_precision(*one.tensor)));
  }
  return coarsest;
}

RunPrecision::RunPrecision(const dumps::TensorFile& reference) {
  for (const dumps::StoredTensor& tensor : reference.tensors()) {
    if (tensor.is_tensor()) shown_ = std::max(shown_, stored_precision(tensor));
  }
}

void RunPrecision::note(const Entry& entry, Precision precision) {
  // A bias's gradient may be what is left of a cancellation, which has few digits in any precision.
  if (entry.name.find("bias") != std::string::npos) return;
  // Every Python float is a float64, which says nothing of the run.
  if (!entry.is_number() || precision > Precision::float64) shown_ = std::max(shown_, precision);
}

void RunPrecision::note_control(const Entry& entry, double norm) {
  if (!(norm < kUselessControl)) return;
  if (has_few_values(*entry.reference.tensor)) {
    control_norm_of_few_ = std::max(control_norm_of_few_, norm);
    return;
  }
  control_norms_.insert(std::ranges::upper_bound(control_norms_, norm), norm);
  // This is eight standard errors of the mean. Four are too few, because tokens share some rounding errors.
  if (names_loss(entry.name))
    noise_of_token_losses_ = std::max(noise_of_token_losses_.value_or(0),
                                      8 * norm / std::sqrt(entry.reference.tensor->elements()));
}

double RunPrecision::median_control_norm() const {
  return control_norms_.empty() ? 0 : control_norms_[control_norms_.size() / 2];
}

double RunPrecision::loss_noise() const {
  return std::min(noise_of_token_losses_.value_or(median_control_norm() / 8), 0x1p-6);
}

Precision RunPrecision::value() const {
  // The errors of a mean over tokens largely cancel, so a loss is some 30 times closer than a large tensor
  // is.
  const double norm = control_norms_.empty() ? 32 * control_norm_of_few_ : median_control_norm();
  if (norm >= 0x1p-10) return Precision::bfloat16;
  if (norm >= 0x1p-13) return std::max(shown_, Precision::float16);
  return shown_ == Precision::exact ? Precision::float32 : shown_;
}

Precision RunPrecision::of(const Entry& entry, Precision precision) const {
  if (precision == Precision::exact) return precision;
  if (entry.is_number())
    precision = std::max(precision, shown_ == Precision::float64 ? shown_ : Precision::float32);
  // A few values cannot show by themselves that they were rounded to 16 bits, but they can if the run was.
  const auto fits = [&](const Source& one) {
    return has_few_values(*one.tensor) && fits_in(matrix_of(one, 0), shown_);
  };
  return shown_ > std::max(precision, Precision::float32) && std::ranges::all_of(entry.values(), fits)
             ? shown_
             : precision;
}

}  // namespace cplab::diff
