#include "verify/diff/pairing.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace cplab::diff {

at::Tensor as_rows(const at::Tensor& tensor, int64_t axis) {
  return tensor.dim() == 0 ? tensor.view({1, 1}) : tensor.movedim(axis, 0).unsqueeze(-1).flatten(1);
}

std::vector<int64_t> where_true(const at::Tensor& mask) {
  const at::Tensor indices = mask.nonzero().flatten().contiguous();
  return {indices.const_data_ptr<int64_t>(), indices.const_data_ptr<int64_t>() + indices.numel()};
}

Matrix Pairing::in_token_order() const {
  if (is_gathered) return tested;
  return {reference.rows(), reference.columns(), [this](Range rows, Range columns) {
            at::Tensor tile;
            for (const Cut::Piece& piece : placement.pieces_in(rows)) {
              at::Tensor part =
                  tested.read({placement.first_slot(piece.rank) + piece.slot, piece.count}, columns);
              if (piece.count == rows.count) return part;
              if (!tile.defined()) tile = at::zeros({rows.count, columns.count}, part.options());
              tile.slice(0, piece.token - rows.begin, piece.last_token() - rows.begin + 1, piece.stride)
                  .copy_(part);
            }
            return tile.defined() ? tile : reference.read(rows, columns);
          }};
}

Tile::Tile(const Matrix& values, const Matrix& reference, const Matrix& tolerance, Range rows,
           Range columns) {
  const at::Tensor own = values.read(rows, columns);
  const at::Tensor right = reference.read(rows, columns);
  values_ = keep(own);
  references_ = keep(right);
  tolerances_ = keep(tolerance.read(rows, columns));
  if (!own.is_floating_point() && !right.is_floating_point())
    errors_ = keep((own - right).to(at::kDouble).abs_());
}

const double* Tile::keep(const at::Tensor& tile) {
  return kept_.emplace_back(tile.to(at::kDouble).contiguous()).const_data_ptr<double>();
}

bool agrees(const Matrix& values, const Matrix& reference, const Matrix& tolerance, const RanksOf& ranks_of,
            int64_t spared) {
  for (const Range band : reference.bands()) {
    std::vector<int> ranks = ranks_of ? ranks_of(band) : std::vector<int>(band.count);
    for (const Range strip : reference.strips()) {
      const Tile tile(values, reference, tolerance, band, strip);
      for (int64_t row = 0; row < band.count; ++row) {
        for (int64_t i = row * strip.count; ranks[row] >= 0 && i < (row + 1) * strip.count; ++i) {
          if (tile.error(i) <= tile.tolerance(i)) continue;
          if (--spared < 0) return false;
          ranks[row] = -1;  // It counts once.
        }
      }
    }
  }
  return true;
}

bool agrees(const Matrix& values, const Pairing& pairing) {
  return agrees(values, pairing.reference, pairing.tolerance,
                [&](Range rows) { return pairing.placement.ranks_of(rows); });
}

}  // namespace cplab::diff
