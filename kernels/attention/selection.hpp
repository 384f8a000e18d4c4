#pragma once

#include <vector>

#include "kernels/layout/layout.hpp"
#include "kernels/tensors.hpp"

namespace cplab {

/// Some of a rank's tokens, in order: the queries or the keys of one call of an attention kernel.
class Selection {
 public:
  Selection() = default;
  explicit Selection(Range range) { add(range); }

  /// Appends `range`, and returns where it comes among the selected tokens.
  Range add(Range range);

  int64_t count() const { return count_; }
  const std::vector<Run>& runs() const { return runs_; }

  /// Returns the selected rows of `all`. That is a view if they are neighbours, and otherwise a copy.
  at::Tensor of(const at::Tensor& all) const;

  /// Writes the changes to a result of `of` back into `all`.
  void put_back(const at::Tensor& all, const at::Tensor& selected) const;

  /// Adds `terms`, which has a row for each selected token, to those rows of `all`.
  void add_to(const at::Tensor& all, const at::Tensor& terms) const;

 private:
  std::vector<Run> runs_;
  int64_t count_ = 0;
};

/// A sum of terms, each of which covers some of a rank's tokens. If the first term covers them all, it
/// becomes the sum, which saves one pass to write zeros and one to add to them.
class RowSums {
 public:
  /// Starts from zeros with the shape of `like`, and sums in `dtype`.
  RowSums(const at::Tensor& like, at::ScalarType dtype)
      : shape_(like.sizes().vec()), options_(like.options().dtype(dtype)) {}

  /// Goes on from `sums`, in place.
  explicit RowSums(const at::Tensor& sums)
      : shape_(sums.sizes().vec()), options_(sums.options()), sums_(sums) {}

  /// Adds a term. The caller must not use its memory afterwards.
  void add(const Selection& rows, const at::Tensor& term);

  /// Returns the sum as a contiguous tensor of the summing dtype.
  const at::Tensor& dense();

  /// Returns the sum without converting it, so a lone term keeps its own dtype and strides.
  const at::Tensor& result() { return sums_.defined() ? sums_ : dense(); }

 private:
  std::vector<int64_t> shape_;
  at::TensorOptions options_;
  at::Tensor sums_;
};

}  // namespace cplab
