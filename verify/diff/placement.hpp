#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/layout/layout.hpp"

/// This file works out which token each slot of a user's shards should hold. It touches no tensors.
namespace cplab::diff {

struct Scheme {
  LayoutKind kind = LayoutKind::zigzag;
  bool cuts_whole_pack = false;  ///< Whether a pack is sharded as one sequence, and not document by document.

  /// Returns a phrase such as "the zigzag layout". For several `documents` it also says how a pack is
  /// sharded.
  std::string describe(size_t documents) const;
  bool operator==(const Scheme&) const = default;
};

/// Returns the schemes that differ from `declared` on a pack of this many documents.
std::vector<Scheme> other_schemes(const Scheme& declared, size_t documents);

struct Document {
  int64_t first;   ///< The index of its first token.
  int64_t tokens;  ///< The number of its real tokens.
  int64_t slots;   ///< Its length with any padding that it is known to have had when it was sharded.
};

using Documents = std::vector<Document>;

/// Lists a pack's documents. Token indices count only real tokens or, if `counts_padding`, the padding too.
Documents documents_of(const Packing& packing, bool counts_padding = false);

/// Returns "token 12" or, if there are several documents, "token 12 (document 1, position 4)".
std::string describe_token(const Documents& documents, int64_t token);

struct Placement {
  static constexpr int64_t kPadding = -1;

  std::vector<std::vector<int64_t>> tokens;  ///< The token in each slot of each rank, or kPadding.
  /// The first token of each chunk, in order. It is empty for the striped layout.
  std::vector<int64_t> chunk_starts;

  std::vector<int64_t> sizes() const;
};

/// Places the documents, adding as little padding as the scheme allows.
Placement place(const Scheme& scheme, int cp, const Documents& documents);

/// Finds a placement that gives the ranks these `sizes`, if there is one. When a length does not divide,
/// frameworks pad it, cut it unevenly or drop the remainder, and the sizes tell which. Unless `pads_freely`,
/// any padding beyond the minimum must be shorter than a shard, because more than that probably means that
/// one file too many was given.
std::optional<Placement> fit(const Scheme& scheme, const Documents& documents,
                             const std::vector<int64_t>& sizes, bool pads_freely = false);

}  // namespace cplab::diff
