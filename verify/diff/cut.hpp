#pragma once

#include <vector>

#include "support/arithmetic.hpp"
#include "verify/diff/placement.hpp"

namespace cplab::diff {

/// A placement written as runs of tokens, so that its size follows the number of chunks and not of tokens.
class Cut {
 public:
  /// Slot `slot + i` of a rank holds token `token + i * stride`, for i in [0, count).
  struct Piece {
    int rank;
    int64_t slot;
    int64_t token;
    int64_t stride;
    int64_t count;

    int64_t last_token() const { return token + (count - 1) * stride; }
  };

  Cut() = default;

  /// `sizes` are the ranks' numbers of slots. A slot that is in no piece is padding.
  Cut(std::vector<int64_t> sizes, std::vector<Piece> pieces, std::vector<int64_t> chunk_starts);
  Cut(const Placement& placement);  // It is implicit, because the two say the same.

  int cp() const { return static_cast<int>(sizes_.size()); }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  const std::vector<Piece>& pieces() const { return pieces_; }  ///< In the order of their first tokens.

  /// Returns the first token of each chunk, in order. There are none in the striped layout.
  const std::vector<int64_t>& chunk_starts() const { return chunk_starts_; }

  /// Returns where a rank's slots begin when the shards are laid end to end.
  int64_t first_slot(int rank) const { return first_slots_[rank]; }

  /// Returns the parts of the pieces that lie in a range of tokens.
  std::vector<Piece> pieces_in(Range tokens) const;

  /// These return the rank that holds a token, or -1 if none does.
  std::vector<int> ranks_of(Range tokens) const;
  int rank_of(int64_t token) const { return ranks_of({token, 1}).front(); }

  Placement listed() const;

 private:
  std::vector<int64_t> sizes_;
  std::vector<Piece> pieces_;
  std::vector<int64_t> chunk_starts_;
  std::vector<int64_t> first_slots_;
  std::vector<int64_t> reaches_;  // For each piece, the last token of it and of all the pieces before it.
};

/// These do as `place` and `fit`.
Cut even_cut(const Scheme& scheme, int cp, const Documents& documents);
std::optional<Cut> fitting_cut(const Scheme& scheme, const Documents& documents,
                               const std::vector<int64_t>& sizes, bool pads_freely = false);

}  // namespace cplab::diff
