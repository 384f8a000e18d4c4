#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <vector>

#include "verify/diff/cut.hpp"
#include "verify/diff/matrix.hpp"

namespace cplab::diff {

/// Reshapes a tensor to [size of `axis`, all other axes flattened].
at::Tensor as_rows(const at::Tensor& tensor, int64_t axis);

/// Returns the indices at which a one-dimensional mask is true.
std::vector<int64_t> where_true(const at::Tensor& mask);

/// A reference and the tensor under test, with the tested tensor's slots matched to the reference's tokens.
struct Pairing {
  Matrix reference;  ///< [tokens, features], in floating point or in int64.
  Matrix tolerance;  ///< The absolute tolerance of each element of the reference.
  Documents documents;

  /// [slots, features], with one rank's shard after another. If `is_gathered`, the rows should already be in
  /// the reference's order.
  Matrix tested;
  Scheme scheme;
  Cut placement;
  bool is_gathered = false;

  /// A factor this far from 1 is a mismatch, even if no element is past its tolerance.
  double factor_tolerance = 1;

  int cp() const { return placement.cp(); }

  /// Returns the tested values in the reference's order. The rows of tokens that no rank holds mean nothing.
  /// The matrix refers to this pairing, which must outlive it.
  Matrix in_token_order() const;
};

/// Returns |value - reference|. Equal infinities give 0, and a NaN gives NaN.
inline double error_of(double value, double reference) {
  return value == reference ? 0 : std::abs(value - reference);
}

/// Returns error / tolerance. No error gives 0 at any tolerance, and a NaN gives infinity.
inline double share_of(double error, double tolerance) {
  const double share = error == 0 ? 0 : error / tolerance;
  return std::isnan(share) ? INFINITY : share;
}

/// One tile of the tested values, of the reference and of its tolerance. An index counts through it row by
/// row.
class Tile {
 public:
  Tile(const Matrix& values, const Matrix& reference, const Matrix& tolerance, Range rows, Range columns);

  double value(int64_t index) const { return values_[index]; }
  double reference(int64_t index) const { return references_[index]; }
  double tolerance(int64_t index) const { return tolerances_[index]; }
  double error(int64_t index) const {
    return errors_ != nullptr ? errors_[index] : error_of(value(index), reference(index));
  }
  double share(int64_t index) const { return share_of(error(index), tolerance(index)); }

 private:
  const double* keep(const at::Tensor& tile);

  std::vector<at::Tensor> kept_;
  const double* values_;
  const double* references_;
  const double* tolerances_;
  const double* errors_ = nullptr;  // Integers are subtracted first, because float64 cannot hold them all.
};

/// Returns the rank of each of some rows, or -1 for a row that is not to be compared.
using RanksOf = std::function<std::vector<int>(Range rows)>;

/// Returns whether at most `spared` rows exceed their tolerance. It stops reading as soon as more do.
bool agrees(const Matrix& values, const Matrix& reference, const Matrix& tolerance,
            const RanksOf& ranks_of = {}, int64_t spared = 0);

/// Returns whether every token that some rank holds has these `values`, within its tolerance.
bool agrees(const Matrix& values, const Pairing& pairing);

}  // namespace cplab::diff
