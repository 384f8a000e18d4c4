#include "verify/diff/matrix.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <memory>

#include "kernels/tensors.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kTileElements = int64_t{1} << 18;
constexpr int64_t kMostBandRows = int64_t{1} << 14;

/// A file may hold either axis innermost, so a tile is long enough both ways to be read in large pieces.
constexpr int64_t kLeastStripWidth = 1024;

}  // namespace

std::vector<Range> ranges_of(int64_t total, int64_t step) {
  std::vector<Range> ranges;
  for (int64_t begin = 0; begin < total; begin += step)
    ranges.push_back({begin, std::min(step, total - begin)});
  return ranges;
}

Matrix::Matrix(const at::Tensor& values)
    : Matrix(values.size(0), values.size(1),
             [values](Range rows, Range columns) { return narrow(narrow(values, 0, rows), 1, columns); }) {}

at::Tensor Matrix::read_doubles(Range rows, Range columns) const {
  return read(rows, columns)
      .to(at::kDouble, /*non_blocking=*/false, /*copy=*/false, at::MemoryFormat::Contiguous)
      .contiguous();
}

int64_t Matrix::strip_width() const {
  return std::clamp<int64_t>(columns_, 1,
                             std::max(kLeastStripWidth, kTileElements / std::max<int64_t>(rows_, 1)));
}

std::vector<Range> Matrix::bands() const {
  return ranges_of(columns_ == 0 ? 0 : rows_, std::min(kTileElements / strip_width(), kMostBandRows));
}

std::vector<Range> Matrix::strips() const {
  return ranges_of(rows_ == 0 ? 0 : columns_, strip_width());
}

Matrix Matrix::transposed() const {
  return {columns_, rows_,
          [reader = reader_](Range first, Range second) { return reader(second, first).t(); }};
}

Matrix Matrix::narrowed(Range rows) const {
  return {rows.count, columns_, [reader = reader_, rows](Range part, Range columns) {
            return reader({rows.begin + part.begin, part.count}, columns);
          }};
}

Matrix Matrix::cached(int64_t limit) const {
  if (size() == 0) return *this;
  if (size() <= limit) {
    at::Tensor whole;
    for (const Range band : bands()) {
      for (const Range strip : strips()) {
        const at::Tensor tile = read(band, strip);
        if (!whole.defined()) whole = at::empty({rows_, columns_}, tile.options());
        narrow(narrow(whole, 0, band), 1, strip).copy_(tile);
      }
    }
    return whole;
  }
  struct Latest {
    Range rows;
    Range columns;
    at::Tensor tile;
  };
  return {rows_, columns_,
          [reader = reader_, latest = std::make_shared<Latest>()](Range rows, Range columns) {
            if (!latest->tile.defined() || latest->rows != rows || latest->columns != columns)
              *latest = {rows, columns, reader(rows, columns)};
            return latest->tile;
          }};
}

Matrix stacked(const std::vector<Matrix>& parts) {
  std::vector<int64_t> starts{0};
  for (const Matrix& part : parts) starts.push_back(starts.back() + part.rows());
  const auto shared = std::make_shared<const std::vector<Matrix>>(parts);
  return {starts.back(), parts.front().columns(), [shared, starts](Range rows, Range columns) {
            Tensors tiles;
            for (int64_t row = rows.begin; row < rows.end(); row += tiles.back().size(0)) {
              const int64_t part = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
              tiles.push_back((*shared)[part].read(
                  {row - starts[part], std::min(rows.end(), starts[part + 1]) - row}, columns));
            }
            return tiles.size() == 1 ? tiles.front() : at::cat(tiles);
          }};
}

Matrix summed(const std::vector<Matrix>& terms, double factor) {
  return {terms.front().rows(), terms.front().columns(), [terms, factor](Range rows, Range columns) {
            const at::Tensor sum = at::zeros({rows.count, columns.count}, at::kDouble);
            for (const Matrix& term : terms) sum.add_(term.read(rows, columns));
            return sum.mul_(factor);
          }};
}

}  // namespace cplab::diff
