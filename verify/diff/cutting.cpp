// The ways in which frameworks cut documents into shards, including lengths that do not divide.
#include <algorithm>
#include <functional>
#include <numeric>

#include "verify/diff/cut.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kAdded = -2;  // Padding that the cut itself needed.
constexpr int64_t kLargestMultiple = 1024;

/// Slots end to end, as stretches of consecutive tokens or of padding.
class Slots {
 public:
  int64_t size() const { return size_; }

  /// `token` is the first of `count` tokens, or kPadding or kAdded.
  void append(int64_t token, int64_t count) {
    if (count > 0) stretches_.push_back({{size_, count}, token});
    size_ += count;
  }

  void append(const Slots& other, Range range) {
    other.walk(range.begin, 1, range.count, [&](int64_t token, int64_t count) { append(token, count); });
  }

  /// Goes through `count` slots that lie `stride` apart. For each stretch, `visit` gets what the first of
  /// them holds and how many of them there are.
  void walk(int64_t slot, int64_t stride, int64_t count,
            const std::function<void(int64_t, int64_t)>& visit) const {
    while (count > 0) {
      const Stretch& own = *(
          std::ranges::upper_bound(stretches_, slot, {}, [](const Stretch& one) { return one.slots.begin; }) -
          1);
      const int64_t taken = std::min(count, ceil_div(own.slots.end() - slot, stride));
      visit(own.token < 0 ? own.token : own.token + slot - own.slots.begin, taken);
      slot += taken * stride;
      count -= taken;
    }
  }

 private:
  struct Stretch {
    Range slots;
    int64_t token;
  };

  std::vector<Stretch> stretches_;
  int64_t size_ = 0;
};

/// What is cut, each on its own.
using Sequences = std::vector<Slots>;
using Resize = std::function<int64_t(int64_t length)>;

Sequences sequences_of(const Scheme& scheme, const Documents& documents) {
  Sequences sequences(scheme.cuts_whole_pack ? 1 : 0);
  for (const Document& document : documents) {
    Slots& slots = scheme.cuts_whole_pack ? sequences.front() : sequences.emplace_back();
    slots.append(document.first, document.tokens);
    slots.append(Placement::kPadding, document.slots - document.tokens);
  }
  return sequences;
}

/// Hands out slots to the ranks, a chunk at a time.
class Dealer {
 public:
  Dealer(size_t cp, bool keeps_added) : sizes_(cp), keeps_added_(keeps_added) {}

  void deal(int rank, const Slots& slots, int64_t first, int64_t stride, int64_t count, bool is_unbroken) {
    bool starts_chunk = is_unbroken;
    slots.walk(first, stride, count, [&](int64_t token, int64_t taken) {
      if (token >= 0 && starts_chunk) chunk_starts_.push_back(token);
      if (token >= 0) pieces_.push_back({rank, sizes_[rank], token, stride, taken});
      if (token != kAdded || keeps_added_) sizes_[rank] += taken;
      starts_chunk = false;
    });
  }

  Cut finish() && { return {std::move(sizes_), std::move(pieces_), std::move(chunk_starts_)}; }

 private:
  std::vector<int64_t> sizes_;
  std::vector<Cut::Piece> pieces_;
  std::vector<int64_t> chunk_starts_;
  bool keeps_added_;
};

Cut cut(LayoutKind kind, int cp, const Sequences& sequences, const Resize& resize, bool keeps_added) {
  std::vector<int64_t> lengths;
  Slots pack;
  for (const Slots& sequence : sequences) {
    const int64_t length = lengths.emplace_back(resize(sequence.size()));
    const int64_t kept = std::min(length, sequence.size());
    pack.append(sequence, {0, kept});
    pack.append(kAdded, length - kept);
  }
  const Layout layout(kind, cp, Packing::of_documents(lengths, 1));
  Dealer dealer(cp, keeps_added);
  for (int rank = 0; rank < cp; ++rank) {
    for (const Run& run : layout.runs(rank))
      dealer.deal(rank, pack, run.whole, run.stride, run.count, layout.has_unbroken_chunks());
  }
  return std::move(dealer).finish();
}

/// As tensor_split cuts: the first chunks have one slot more than the rest, which are padded to match.
Sequences with_spread_padding(const Sequences& sequences, int64_t chunks) {
  Sequences all;
  for (const Slots& sequence : sequences) {
    const int64_t size = sequence.size() / chunks;
    const int64_t longer = sequence.size() % chunks;
    Slots& padded = all.emplace_back();
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      padded.append(sequence, {chunk * size + std::min(chunk, longer), chunk < longer ? size + 1 : size});
      if (longer > 0 && chunk >= longer) padded.append(kAdded, 1);
    }
  }
  return all;
}

/// Contiguous shards of any sizes, the same from each sequence.
Cut cut_as_given(const Sequences& sequences, const std::vector<int64_t>& sizes) {
  Dealer dealer(sizes.size(), /*keeps_added=*/true);
  int64_t start = 0;
  for (int rank = 0; rank < std::ssize(sizes); ++rank) {
    const int64_t count = sizes[rank] / std::ssize(sequences);
    for (const Slots& sequence : sequences)
      dealer.deal(rank, sequence, start, 1, count, /*is_unbroken=*/true);
    start += count;
  }
  return std::move(dealer).finish();
}

}  // namespace

Cut even_cut(const Scheme& scheme, int cp, const Documents& documents) {
  const int64_t chunks = chunks_per_document(scheme.kind, cp);
  return cut(
      scheme.kind, cp, sequences_of(scheme, documents),
      [&](int64_t length) { return round_up(length, chunks); }, /*keeps_added=*/true);
}

std::optional<Cut> fitting_cut(const Scheme& scheme, const Documents& documents,
                               const std::vector<int64_t>& sizes, bool pads_freely) {
  const auto cp = static_cast<int>(sizes.size());
  const int64_t chunks = chunks_per_document(scheme.kind, cp);
  const Sequences sequences = sequences_of(scheme, documents);
  const auto total_of = [&](const Resize& resize) {
    int64_t total = 0;
    for (const Slots& sequence : sequences) total += resize(sequence.size());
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
    if (Cut found = cut(scheme.kind, cp, sequences, resize, true); found.sizes() == sizes) return found;
  }
  if (held != given) return std::nullopt;
  Cut uneven = scheme.kind == LayoutKind::contiguous && are_alike
                   ? cut_as_given(sequences, sizes)
                   : cut(scheme.kind, cp, sequences, least, false);
  if (uneven.sizes() != sizes && scheme.kind != LayoutKind::striped)
    uneven = cut(scheme.kind, cp, with_spread_padding(sequences, chunks), least, false);
  return uneven.sizes() == sizes ? std::optional(std::move(uneven)) : std::nullopt;
}

}  // namespace cplab::diff
