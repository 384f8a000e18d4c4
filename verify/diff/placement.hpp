#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/layout/layout.hpp"

/// Which token each slot of someone else's shards should hold. Arithmetic only.
namespace cplab::diff {

struct Scheme {
  LayoutKind kind = LayoutKind::zigzag;
  bool cuts_whole_pack = false;  ///< As one sequence, rather than each document.

  /// "the zigzag layout", and how it cuts a pack if there are several `documents`.
  std::string describe(size_t documents) const;
  bool operator==(const Scheme&) const = default;
};

/// Those that differ from `declared`, for that many documents.
std::vector<Scheme> other_schemes(const Scheme& declared, size_t documents);

struct Document {
  int64_t first;   ///< The index of its first token.
  int64_t tokens;  ///< Real ones.
  int64_t slots;   ///< With whatever padding it is known to have had when it was cut.
};

using Documents = std::vector<Document>;

/// Tokens are numbered through the real ones, or if `counts_padding` through the padded pack.
Documents documents_of(const Packing& packing, bool counts_padding = false);

/// "token 12", or "token 12 (document 1, position 4)" if there are several.
std::string describe_token(const Documents& documents, int64_t token);

struct Placement {
  static constexpr int64_t kPadding = -1;

  std::vector<std::vector<int64_t>> tokens;  ///< By rank and slot.
  std::vector<int64_t> chunk_starts;         ///< Tokens, in order. None if striped.

  std::vector<int64_t> sizes() const;
};

/// With as little further padding as the scheme needs.
Placement place(const Scheme& scheme, int cp, const Documents& documents);

/// The placement that gives the ranks these `sizes`, if there is one. Where a length does not divide,
/// frameworks pad it, cut it unevenly or drop what is left over, and the sizes tell which. Unless
/// `pads_freely`, padding beyond the least must be less than a shard: more is likelier a file too many.
std::optional<Placement> fit(const Scheme& scheme, const Documents& documents,
                             const std::vector<int64_t>& sizes, bool pads_freely = false);

}  // namespace cplab::diff
