#include "verify/diff/cut.hpp"

#include <algorithm>
#include <numeric>

namespace cplab::diff {
namespace {

std::vector<Cut::Piece> pieces_of(const Placement& placement) {
  std::vector<Cut::Piece> pieces;
  for (int rank = 0; rank < std::ssize(placement.tokens); ++rank) {
    const std::vector<int64_t>& own = placement.tokens[rank];
    for (int64_t slot = 0; slot < std::ssize(own); ++slot) {
      if (own[slot] == Placement::kPadding) continue;
      const int64_t step = slot == 0 || own[slot - 1] == Placement::kPadding ? 0 : own[slot] - own[slot - 1];
      if (step <= 0 || (pieces.back().count > 1 && pieces.back().stride != step)) {
        pieces.push_back({rank, slot, own[slot], 1, 1});
      } else {
        pieces.back().stride = step;
        ++pieces.back().count;
      }
    }
  }
  return pieces;
}

}  // namespace

Cut::Cut(std::vector<int64_t> sizes, std::vector<Piece> pieces, std::vector<int64_t> chunk_starts)
    : sizes_(std::move(sizes)),
      pieces_(std::move(pieces)),
      chunk_starts_(std::move(chunk_starts)),
      first_slots_(sizes_.size()) {
  std::ranges::sort(pieces_, {}, &Piece::token);
  std::ranges::sort(chunk_starts_);
  std::exclusive_scan(sizes_.begin(), sizes_.end(), first_slots_.begin(), int64_t{0});
  for (const Piece& piece : pieces_)
    reaches_.push_back(std::max(piece.last_token(), reaches_.empty() ? 0 : reaches_.back()));
}

Cut::Cut(const Placement& placement) : Cut(placement.sizes(), pieces_of(placement), placement.chunk_starts) {}

std::vector<Cut::Piece> Cut::pieces_in(Range tokens) const {
  std::vector<Piece> parts;
  auto piece = pieces_.begin() + (std::ranges::lower_bound(reaches_, tokens.begin) - reaches_.begin());
  for (; piece != pieces_.end() && piece->token < tokens.end(); ++piece) {
    const int64_t first = ceil_div(std::max<int64_t>(tokens.begin - piece->token, 0), piece->stride);
    const int64_t end = std::min(ceil_div(tokens.end() - piece->token, piece->stride), piece->count);
    if (first < end)
      parts.push_back({piece->rank, piece->slot + first, piece->token + first * piece->stride, piece->stride,
                       end - first});
  }
  return parts;
}

std::vector<int> Cut::ranks_of(Range tokens) const {
  std::vector<int> ranks(tokens.count, -1);
  for (const Piece& piece : pieces_in(tokens)) {
    for (int64_t i = 0; i < piece.count; ++i)
      ranks[piece.token - tokens.begin + i * piece.stride] = piece.rank;
  }
  return ranks;
}

Placement Cut::listed() const {
  Placement placement{.chunk_starts = chunk_starts_};
  for (const int64_t size : sizes_) placement.tokens.emplace_back(size, Placement::kPadding);
  for (const Piece& piece : pieces_) {
    for (int64_t i = 0; i < piece.count; ++i)
      placement.tokens[piece.rank][piece.slot + i] = piece.token + i * piece.stride;
  }
  return placement;
}

}  // namespace cplab::diff
