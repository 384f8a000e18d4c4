#include "verify/diff/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace cplab::diff {
namespace {

constexpr int64_t kAdded = -2;  // Padding that the cut itself needed.
constexpr int64_t kLargestMultiple = 1024;

/// What is cut, each on its own.
using Sequences = std::vector<std::vector<int64_t>>;
using Resize = std::function<int64_t(int64_t length)>;

Sequences sequences_of(const Scheme& scheme, const Documents& documents) {
  Sequences sequences(scheme.cuts_whole_pack ? 1 : 0);
  for (const Document& document : documents) {
    std::vector<int64_t>& slots = scheme.cuts_whole_pack ? sequences.front() : sequences.emplace_back();
    for (int64_t i = 0; i < document.slots; ++i)
      slots.push_back(i < document.tokens ? document.first + i : Placement::kPadding);
  }
  return sequences;
}

Placement cut(LayoutKind kind, int cp, const Sequences& sequences, const Resize& resize, bool keeps_added) {
  std::vector<int64_t> lengths;
  std::vector<int64_t> pack;
  for (const std::vector<int64_t>& sequence : sequences) {
    const size_t start = pack.size();
    pack.insert(pack.end(), sequence.begin(), sequence.end());
    pack.resize(start + lengths.emplace_back(resize(std::ssize(sequence))), kAdded);
  }
  const Layout layout(kind, cp, Packing::of_documents(lengths, 1));
  Placement placement;
  for (int rank = 0; rank < cp; ++rank) {
    std::vector<int64_t>& own = placement.tokens.emplace_back();
    for (const int64_t index : layout.indices(rank)) own.push_back(pack[index]);
    for (const Chunk& chunk : layout.chunks(rank)) {
      if (layout.has_unbroken_chunks() && chunk.slots > 0 && own[chunk.offset] >= 0)
        placement.chunk_starts.push_back(own[chunk.offset]);
    }
    if (!keeps_added) std::erase(own, kAdded);
    std::ranges::replace(own, kAdded, Placement::kPadding);
  }
  std::ranges::sort(placement.chunk_starts);
  return placement;
}

/// As tensor_split cuts: the first chunks have one slot more than the rest, which are padded to match.
Sequences with_spread_padding(const Sequences& sequences, int64_t chunks) {
  Sequences all;
  for (const std::vector<int64_t>& sequence : sequences) {
    const int64_t size = std::ssize(sequence) / chunks;
    const int64_t longer = std::ssize(sequence) % chunks;
    std::vector<int64_t>& padded = all.emplace_back(sequence);
    for (int64_t chunk = chunks; longer > 0 && chunk > longer; --chunk)
      padded.insert(padded.begin() + chunk * size + longer, kAdded);
  }
  return all;
}

/// Contiguous shards of any sizes, the same from each sequence.
Placement cut_as_given(const Sequences& sequences, const std::vector<int64_t>& sizes) {
  Placement placement;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    std::vector<int64_t>& own = placement.tokens.emplace_back();
    const int64_t count = size / std::ssize(sequences);
    for (const std::vector<int64_t>& sequence : sequences) {
      if (count > 0 && sequence[start] >= 0) placement.chunk_starts.push_back(sequence[start]);
      own.insert(own.end(), sequence.begin() + start, sequence.begin() + start + count);
    }
    start += count;
  }
  std::ranges::sort(placement.chunk_starts);
  return placement;
}

}  // namespace

std::string Scheme::describe(size_t documents) const {
  const char* scope = cuts_whole_pack ? " of the whole pack" : " of each document";
  return fmt::format("the {} layout{}", name_of(kind), documents > 1 ? scope : "");
}

std::vector<Scheme> other_schemes(const Scheme& declared, size_t documents) {
  std::vector<Scheme> schemes;
  for (const bool whole : {declared.cuts_whole_pack, !declared.cuts_whole_pack}) {
    for (const LayoutKind kind : {LayoutKind::zigzag, LayoutKind::contiguous, LayoutKind::striped})
      schemes.push_back({kind, whole});
    if (documents == 1) break;
  }
  std::erase(schemes, declared);
  return schemes;
}

Documents documents_of(const Packing& packing, bool counts_padding) {
  Documents documents;
  const std::vector<int64_t>& starts = counts_padding ? packing.cu_seqlens_padded : packing.cu_seqlens;
  for (int64_t i = 0; i < packing.documents(); ++i)
    documents.push_back({starts[i], packing.tokens_of(i), packing.slots_of(i)});
  return documents;
}

std::string describe_token(const Documents& documents, int64_t token) {
  if (documents.size() == 1) return "token " + with_commas(token);
  const auto own = std::ranges::upper_bound(documents, token, {}, &Document::first) - 1;
  return fmt::format("token {} (document {}, position {})", with_commas(token), own - documents.begin(),
                     with_commas(token - own->first));
}

std::vector<int64_t> Placement::sizes() const {
  std::vector<int64_t> counts;
  for (const std::vector<int64_t>& own : tokens) counts.push_back(std::ssize(own));
  return counts;
}

Placement place(const Scheme& scheme, int cp, const Documents& documents) {
  const int64_t chunks = chunks_per_document(scheme.kind, cp);
  return cut(
      scheme.kind, cp, sequences_of(scheme, documents),
      [&](int64_t length) { return round_up(length, chunks); }, /*keeps_added=*/true);
}

std::optional<Placement> fit(const Scheme& scheme, const Documents& documents,
                             const std::vector<int64_t>& sizes, bool pads_freely) {
  const auto cp = static_cast<int>(sizes.size());
  const int64_t chunks = chunks_per_document(scheme.kind, cp);
  const Sequences sequences = sequences_of(scheme, documents);
  const auto total_of = [&](const Resize& resize) {
    int64_t total = 0;
    for (const std::vector<int64_t>& sequence : sequences) total += resize(std::ssize(sequence));
    return total;
  };
  const int64_t held = std::reduce(sizes.begin(), sizes.end());
  const int64_t given = total_of(std::identity());
  const bool are_alike = std::ranges::all_of(
      sequences, [&](const auto& sequence) { return sequence.size() == sequences.front().size(); });

  const Resize least = [&](int64_t length) { return round_up(length, chunks); };
  std::vector<Resize> ways{least, [&](int64_t length) { return length / chunks * chunks; }};
  if (held > given && (pads_freely || held - given < held / cp)) {
    for (int64_t times = 2; times <= kLargestMultiple; times *= 2)
      ways.emplace_back([=](int64_t length) { return round_up(length, chunks * times); });
    if (are_alike) ways.emplace_back([&](int64_t /*length*/) { return least(held / std::ssize(sequences)); });
  }
  for (const Resize& resize : ways) {
    if (total_of(resize) != held) continue;
    if (Placement found = cut(scheme.kind, cp, sequences, resize, true); found.sizes() == sizes) return found;
  }
  if (held != given) return std::nullopt;
  Placement uneven = scheme.kind == LayoutKind::contiguous && are_alike
                         ? cut_as_given(sequences, sizes)
                         : cut(scheme.kind, cp, sequences, least, false);
  if (uneven.sizes() != sizes && scheme.kind != LayoutKind::striped)
    uneven = cut(scheme.kind, cp, with_spread_padding(sequences, chunks), least, false);
  return uneven.sizes() == sizes ? std::optional(std::move(uneven)) : std::nullopt;
}

}  // namespace cplab::diff
