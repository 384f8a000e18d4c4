#include "verify/diff/stored_matrix.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "kernels/tensors.hpp"

namespace cplab::diff {
namespace {

/// Returns the largest box that holds a range's first elements, where the range counts through `axes` in C
/// order.
dumps::View first_box(const dumps::View& axes, Range range) {
  dumps::View box{axes.first, std::vector<int64_t>(axes.shape.size(), 1), axes.strides};
  int64_t index = range.begin;
  int64_t elements = 1;
  bool can_grow = true;
  for (size_t axis = axes.shape.size(); axis-- > 0; index /= axes.shape[axis]) {
    const int64_t own = index % axes.shape[axis];
    box.first += own * axes.strides[axis];
    if (!can_grow) continue;
    box.shape[axis] = std::min(axes.shape[axis] - own, range.count / elements);
    elements *= box.shape[axis];
    can_grow = box.shape[axis] == axes.shape[axis];
  }
  return box;
}

}  // namespace

Matrix matrix_of(const Source& source, int64_t axis, bool as_integers) {
  dumps::View others{0, source.tensor->shape, source.tensor->strides};
  const int64_t length = others.shape.empty() ? 1 : others.shape[axis];
  const int64_t stride = others.shape.empty() ? 0 : others.strides.at(axis);
  if (!others.shape.empty()) {
    others.shape.erase(others.shape.begin() + axis);
    others.strides.erase(others.strides.begin() + axis);
  }
  return {length, c10::multiply_integers(others.shape), [=](Range rows, Range columns) {
            at::Tensor tile = at::empty({rows.count, columns.count}, as_integers ? at::kLong : at::kDouble);
            for (int64_t done = 0; done < columns.count;) {
              dumps::View box = first_box(others, {columns.begin + done, columns.count - done});
              const int64_t count = c10::multiply_integers(box.shape);
              box.first += rows.begin * stride;
              box.shape.insert(box.shape.begin(), rows.count);
              box.strides.insert(box.strides.begin(), stride);
              tile.narrow(1, done, count).view(box.shape).copy_(source.file->load(*source.tensor, box));
              done += count;
            }
            return tile;
          }};
}

Matrix unflattened(const std::vector<Source>& parts, int64_t rows, int64_t columns, bool as_integers) {
  std::vector<int64_t> starts{0};
  for (const Source& part : parts) starts.push_back(starts.back() + part.tensor->elements());
  return {rows, columns, [=](Range band, Range strip) {
            at::Tensor tile = at::empty({band.count, strip.count}, as_integers ? at::kLong : at::kDouble);
            // Each step reads the rows that lie wholly in one part or, where a row straddles parts, a piece
            // of it.
            for (int64_t row = 0, column = 0; row < band.count;) {
              const int64_t first = (band.begin + row) * columns + strip.begin + column;
              const int64_t index = std::ranges::upper_bound(starts, first) - starts.begin() - 1;
              const int64_t left = starts[index + 1] - first;
              const int64_t width = std::min(strip.count - column, left);
              const int64_t height =
                  width < strip.count ? 1 : std::min(band.count - row, (left - width) / columns + 1);
              const auto& [file, tensor] = parts[index];
              const int64_t step = tensor->shape.front() > 1 ? tensor->strides.front() : 0;
              tile.narrow(0, row, height)
                  .narrow(1, column, width)
                  .copy_(file->load(*tensor, {(first - starts[index]) * step,
                                              {height, width},
                                              {height > 1 ? columns * step : 0, step}}));
              column = (column + width) % strip.count;
              if (column == 0) row += height;
            }
            return tile;
          }};
}

}  // namespace cplab::diff
