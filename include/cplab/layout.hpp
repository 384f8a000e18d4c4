#pragma once

#include <cstdint>
#include <vector>

/// This header says which rank holds which token. Link cplab::layout, which has no dependencies.
namespace cplab {

/// A pack: documents laid end to end, each followed by its padding. A slot is one position of the pack, and
/// holds either a real token or padding. A batch of rows is the special case in which all documents are
/// padded to one length.
struct Packing {
  std::vector<int64_t> cu_seqlens{0};         ///< Running total of real tokens.
  std::vector<int64_t> cu_seqlens_padded{0};  ///< Where each document starts.

  /// Pads each document to a multiple of `multiple`.
  static Packing of_documents(const std::vector<int64_t>& lengths, int64_t multiple);

  /// Pads every row to the longest, rounded up to a multiple of `multiple`.
  static Packing of_rows(const std::vector<int64_t>& lengths, int64_t multiple);

  int64_t documents() const { return std::ssize(cu_seqlens) - 1; }
  int64_t tokens() const { return cu_seqlens.back(); }
  int64_t slots() const { return cu_seqlens_padded.back(); }  ///< Tokens and padding.
  int64_t tokens_of(int64_t document) const { return cu_seqlens[document + 1] - cu_seqlens[document]; }
  int64_t slots_of(int64_t document) const {
    return cu_seqlens_padded[document + 1] - cu_seqlens_padded[document];
  }

  bool operator==(const Packing&) const = default;
};

/// How each document is divided among the ranks. This shows the rank of each of 8 tokens at CP 2:
///
///   zigzag      0 0 1 1 1 1 0 0   an early and a late chunk each, which balances causal attention
///   contiguous  0 0 0 0 1 1 1 1
///   striped     0 1 0 1 0 1 0 1
enum class LayoutKind { zigzag, contiguous, striped };

/// Returns how many equal chunks each document is cut into: 2 * cp for zigzag above CP 1, and otherwise cp. A
/// document must be padded to a multiple of this.
int64_t chunks_per_document(LayoutKind kind, int cp);

/// The piece of one document that one rank holds in consecutive slots.
struct Chunk {
  int64_t document;
  int64_t index;     ///< The chunk's index among the chunks of its document.
  int rank;          ///< The rank that holds the chunk.
  int64_t offset;    ///< Its first slot on that rank.
  int64_t position;  ///< Its first token's position in the document.
  int64_t stride;    ///< The step between positions: CP size if striped, else 1.
  int64_t slots;
  int64_t tokens;  ///< The first `tokens` slots are real, and the rest padding.
};

/// A strided copy. Slot part + i of a shard is slot whole + i * stride of a larger tensor, for i in
/// [0, count).
struct Run {
  int64_t part;
  int64_t whole;
  int64_t stride;
  int64_t count;
};

/// Says which rank holds which slot of a padded pack. It does only the arithmetic, and shard.hpp moves the
/// data.
///
/// Every rank has the same number of slots. Within a document a rank's positions increase, so its real tokens
/// come first and are consecutive. A method that is given a rank or a document that does not exist throws
/// std::out_of_range.
class Layout {
 public:
  /// Throws std::invalid_argument unless each document's slots are a multiple of `chunks_per_document`.
  Layout(LayoutKind kind, int cp, Packing packing);

  /// Pads documents of any length as little as `kind` allows.
  static Layout of_documents(LayoutKind kind, int cp, const std::vector<int64_t>& lengths);

  LayoutKind kind() const { return kind_; }
  int cp() const { return cp_; }
  const Packing& packing() const { return packing_; }
  int64_t local_slots() const { return packing_.slots() / cp_; }
  int64_t chunks_per_document() const { return cplab::chunks_per_document(kind_, cp_); }
  int64_t chunks_per_rank() const { return chunks_per_document() / cp_; }  ///< Per document.

  /// Whether each chunk consists of neighbouring tokens, which halos and passed states require.
  bool has_unbroken_chunks() const { return kind_ != LayoutKind::striped || cp_ == 1; }

  Chunk chunk(int64_t document, int64_t index) const;

  /// A rank's chunks in the order in which it stores them, empty ones included.
  std::vector<Chunk> chunks(int rank) const;
  std::vector<Chunk> chunks(int rank, int64_t document) const;

  /// For each of a rank's slots, `indices` gives its index in the padded pack, and `positions` gives its
  /// position in its document.
  std::vector<int64_t> indices(int rank) const;
  std::vector<int64_t> positions(int rank) const;

  /// Where a rank's slots lie in the padded pack.
  std::vector<Run> runs(int rank) const;

  /// Returns this pack's layout over `cp` ranks, where `cp` divides this layout's CP size. Each of those
  /// coarse ranks holds exactly the slots of several of this layout's ranks. They are neighbouring ranks or,
  /// in the striped layout, every cp-th rank.
  Layout coarsened(int cp) const;
  int coarse_rank(int rank, int coarse_cp) const;

  /// Where a rank's slots lie among those of its `coarse_rank`.
  std::vector<Run> runs_within(int rank, int coarse_cp) const;

 private:
  LayoutKind kind_;
  int cp_;
  Packing packing_;
};

}  // namespace cplab
