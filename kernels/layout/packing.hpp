#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cplab {

/// Documents laid end to end, each followed by its padding. The rows of a batch are the case where all
/// are padded to one length.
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

/// The document lengths of a user's `cu_seqlens`. Errors are InputErrors that name `field`.
std::vector<int64_t> lengths_from_cu_seqlens(std::string_view field, const std::vector<int64_t>& cu_seqlens);

/// Throws an InputError that names `field` unless there is a token, and each row (or, if `packed`, all
/// of them together) is within the limit.
void validate_lengths(std::string_view field, const std::vector<int64_t>& lengths, bool packed);

}  // namespace cplab
