#pragma once

#include "verify/diff/matrix.hpp"
#include "verify/dumps/tensor_file.hpp"

namespace cplab::diff {

/// A tensor in a file. Both must outlive the matrices that are made from it.
struct Source {
  const dumps::TensorFile* file = nullptr;
  const dumps::StoredTensor* tensor = nullptr;  ///< This is null if the file has none, or has None.
};

/// Views a tensor as [size of `axis`, all other axes flattened]. Its tiles are float64, or int64 if
/// `as_integers`.
Matrix matrix_of(const Source& source, int64_t axis, bool as_integers = false);

/// Lays tensors of one axis end to end, and views their first rows * columns elements as a matrix.
Matrix unflattened(const std::vector<Source>& parts, int64_t rows, int64_t columns, bool as_integers);

}  // namespace cplab::diff
