#pragma once

#include <vector>

#include "verify/diff/dump_set.hpp"

/// A bfloat16 model's loss is a float32 number, but it is no more exact than the model. This file finds what
/// a whole run computed in, from all that was dumped.
namespace cplab::diff {

/// Returns whether a tensor has so few values, as a loss does, that a control's error in it is a matter of
/// luck.
bool has_few_values(const dumps::StoredTensor& tensor);

/// Returns the coarsest precision that any file's values of this entry were rounded to.
Precision precision_of(const Entry& entry);

class RunPrecision {
 public:
  /// Starts from the types of all the reference's tensors, whether or not they are compared.
  explicit RunPrecision(const dumps::TensorFile& reference);

  /// Takes note of an entry and of its `precision_of`.
  void note(const Entry& entry, Precision precision);

  /// Takes note of how far the control is from the reference in one tensor, as a relative norm. Under
  /// autocast, that may be the only sign of 16-bit arithmetic.
  void note_control(const Entry& entry, double norm);

  Precision value() const;

  /// Returns the relative error that the control's large tensors lead one to expect in a loss, at most. It is
  /// 0 without a control.
  double loss_noise() const;

  /// Returns the precision at which to compare an entry whose own values have `precision`.
  Precision of(const Entry& entry, Precision precision) const;

 private:
  double median_control_norm() const;

  Precision shown_ = Precision::exact;
  std::vector<double> control_norms_;  // Of the large tensors, in increasing order.
  double control_norm_of_few_ = 0;
  std::optional<double> noise_of_token_losses_;
};

}  // namespace cplab::diff
