#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "support/arithmetic.hpp"

namespace cplab::diff {

/// Cuts [0, total) into ranges of `step` indices. The last may be shorter.
std::vector<Range> ranges_of(int64_t total, int64_t step);

/// A matrix that is read a tile at a time, from a file or by computing it from other matrices. All of diff's
/// arithmetic goes through these, which is why its memory does not grow with a tensor's size.
class Matrix {
 public:
  /// Returns one tile, in any type. It may be a view of shared values, so nobody may write to it.
  using Reader = std::function<at::Tensor(Range rows, Range columns)>;

  Matrix() = default;
  Matrix(int64_t rows, int64_t columns, Reader reader)
      : rows_(rows), columns_(columns), reader_(std::move(reader)) {}
  Matrix(const at::Tensor& values);  // It is implicit, so that a tensor of two axes serves as a matrix.

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t size() const { return rows_ * columns_; }

  at::Tensor read(Range rows, Range columns) const { return reader_(rows, columns); }

  /// Returns a tile as a dense float64 tensor.
  at::Tensor read_doubles(Range rows, Range columns) const;

  /// A tile is where a band of rows meets a strip of columns. It has at most 2^18 elements.
  std::vector<Range> bands() const;
  std::vector<Range> strips() const;

  Matrix transposed() const;
  Matrix narrowed(Range rows) const;

  /// Returns the same matrix, read into memory if it has at most `limit` elements. A larger one only
  /// remembers its latest tile, which serves the matrices that are computed from it.
  Matrix cached(int64_t limit = int64_t{1} << 21) const;

 private:
  int64_t strip_width() const;

  int64_t rows_ = 0;
  int64_t columns_ = 0;
  Reader reader_;
};

/// Lays matrices of one width end to end.
Matrix stacked(const std::vector<Matrix>& parts);

/// Adds up matrices of one shape, and multiplies the sum by `factor`.
Matrix summed(const std::vector<Matrix>& terms, double factor = 1);

}  // namespace cplab::diff
