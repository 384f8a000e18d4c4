#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "step/dtype.hpp"
#include "step/observation.hpp"

namespace cplab {

/// The largest magnitude in a tensor: 0 if it is empty, and NaN if any element is.
double magnitude(const at::Tensor& tensor);

/// What a tested tensor is held to.
struct Expectation {
  at::Tensor reference;  ///< In float64.
  double tolerance = 0;
};

/// The tolerance is 4 x the error of `plain`, the single-rank run in the tested dtype, plus a floor of
/// 32 eps x `scale` in float32 and 4 eps x `scale` in 16-bit types. The scale is by default the reference's
/// magnitude.
Expectation expectation(const at::Tensor& reference, const at::Tensor& plain, DType dtype,
                        std::optional<double> scale = std::nullopt);

/// How one tensor compared, over all the ranks that had a part of it.
struct TensorCheck {
  std::string name;
  int64_t elements = 0;
  double tolerance = 0;
  double max_error = 0;  ///< NaN if the tested tensor held one.
  int rank = 0;          ///< Where that error is.
  std::optional<int64_t> token;
  int64_t rows_seen = 0;  ///< Of fragments with token ids.

  /// The lowest token that is past the tolerance, with the rank that has it.
  std::optional<std::pair<int64_t, int>> first_wrong;
  int64_t wrong_rows = 0;

  TensorRole role;  ///< Only a step's checks have one. A benchmark's leave it at its default.

  /// Folds in one rank's fragment.
  void add(const Fragment& fragment, int from_rank, const at::Tensor& reference);

  /// NaN never passes.
  bool passed() const { return max_error <= tolerance; }
  double share_of_tolerance() const;

  std::string describe() const;
};

/// The check that uses most of its tolerance. `checks` is not empty.
const TensorCheck& worst(const std::vector<TensorCheck>& checks);

}  // namespace cplab
