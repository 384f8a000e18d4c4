// The right values in the wrong places.
#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "verify/diff/patterns.hpp"
#include "verify/diff/tracing.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kTraced = 32;          // Wrong rows whose source is looked for.
constexpr int64_t kTellingFeatures = 4;  // A narrower row is like some other by chance.

bool matches_as(const Pairing& pairing, Cut placement) {
  int64_t unheld = 0;
  for (const Document& document : pairing.documents) unheld += document.tokens;
  for (const Cut::Piece& piece : placement.pieces()) unheld -= piece.count;
  const Pairing other{.reference = pairing.reference,
                      .tolerance = pairing.tolerance,
                      .tested = pairing.tested,
                      .placement = std::move(placement)};
  return unheld == 0 && agrees(other.in_token_order(), other);
}

/// The ends are not compared, since a shift may wrap there or fill in anything.
std::optional<Pattern> shifted(const Pairing& pairing, const Survey& survey, int64_t by) {
  const int64_t count = pairing.reference.rows() - std::abs(by);
  const int64_t ends = std::abs(by) * (std::ssize(pairing.documents) - 1);
  const int64_t spared = std::min(ends, survey.wrong.count() / 4 - std::abs(by));
  if (count < 4 * std::abs(by) || spared < 0) return std::nullopt;
  const Range places{std::max<int64_t>(-by, 0), count};
  const Range tokens{std::max<int64_t>(by, 0), count};
  const auto ranks_of = [&](Range rows) {
    return pairing.placement.ranks_of({places.begin + rows.begin, rows.count});
  };
  if (!agrees(pairing.in_token_order().narrowed(places), pairing.reference.narrowed(tokens),
              pairing.tolerance.narrowed(tokens), ranks_of, spared))
    return std::nullopt;
  return Pattern{Diagnosis::order,
                 fmt::format("The tokens are shifted: each place holds the token {} {} it.", std::abs(by),
                             by > 0 ? "after" : "before"),
                 {{"shift", by}}};
}

/// Whether a rank's shard has the tokens of a piece, in the slots in which the piece's own rank should have
/// them.
bool holds(const Pairing& pairing, int rank, Cut::Piece piece) {
  const Range tokens{piece.token, piece.last_token() + 1 - piece.token};
  const Pairing part{
      .reference = pairing.reference.narrowed(tokens),
      .tolerance = pairing.tolerance.narrowed(tokens),
      .tested = pairing.tested.narrowed({pairing.placement.first_slot(rank) + piece.slot, piece.count}),
      .placement = Cut({piece.count}, {{0, 0, 0, piece.stride, piece.count}}, {})};
  return agrees(part.in_token_order(), part);
}

/// Whether each rank holds some rank's whole shard.
std::optional<Pattern> swapped_ranks(const Pairing& pairing) {
  const std::vector<int64_t>& sizes = pairing.placement.sizes();
  if (pairing.is_gathered || std::ranges::count(sizes, sizes.front()) != pairing.cp()) return std::nullopt;
  // Each list starts with a single token, which rules out most owners without reading more.
  std::vector<std::vector<Cut::Piece>> pieces(pairing.cp());
  for (const Cut::Piece& piece : pairing.placement.pieces()) {
    if (pieces[piece.rank].empty()) pieces[piece.rank].emplace_back(piece).count = 1;
    pieces[piece.rank].push_back(piece);
  }
  std::vector<int> owners;
  for (int rank = 0; rank < pairing.cp(); ++rank) {
    for (int step = 0; step < pairing.cp() && std::ssize(owners) == rank; ++step) {
      const int owner = (rank + step) % pairing.cp();
      if (std::ranges::all_of(pieces[owner],
                              [&](const Cut::Piece& piece) { return holds(pairing, rank, piece); }))
        owners.push_back(owner);
    }
    if (std::ssize(owners) == rank) return std::nullopt;
  }
  const bool are_same = std::ranges::count(owners, owners.front()) == pairing.cp();
  return Pattern{Diagnosis::order,
                 are_same
                     ? fmt::format("Every rank holds rank {}'s shard.", owners.front())
                     : fmt::format("The shards are those of ranks {}, in that order. If the files were given "
                                   "in rank order, the ranks are mixed up.",
                                   fmt::join(owners, ", ")),
                 {{"ranks", owners}}};
}

}  // namespace

std::optional<Pattern> in_another_layout(const Pairing& pairing) {
  if (pairing.cp() == 1) return std::nullopt;
  const size_t documents = pairing.documents.size();
  std::vector<Scheme> schemes = other_schemes(pairing.scheme, documents);
  std::vector<int64_t> sizes = pairing.placement.sizes();
  if (pairing.is_gathered) {
    schemes.insert(schemes.begin(), pairing.scheme);
    if (pairing.tested.rows() % pairing.cp() != 0) return std::nullopt;
    sizes.assign(pairing.cp(), pairing.tested.rows() / pairing.cp());
  }
  for (const Scheme& scheme : schemes) {
    std::optional<Cut> placement = fitting_cut(scheme, pairing.documents, sizes);
    if (!placement || !matches_as(pairing, std::move(*placement))) continue;
    return Pattern{Diagnosis::order,
                   pairing.is_gathered
                       ? fmt::format("It is the shards of {} end to end, never put back in token order.",
                                     scheme.describe(documents))
                       : fmt::format("The shards are in {}, and not in {}. In that order they match.",
                                     scheme.describe(documents), pairing.scheme.describe(documents)),
                   {{"layout", name_of(scheme.kind)}, {"whole_pack", scheme.cuts_whole_pack}}};
  }
  return std::nullopt;
}

std::optional<Pattern> moved_tokens(const Pairing& pairing, const Survey& survey) {
  if (std::optional<Pattern> swapped = swapped_ranks(pairing)) return swapped;
  for (const int64_t by : {1, -1}) {
    if (std::optional<Pattern> shift = shifted(pairing, survey, by)) return shift;
  }
  const int64_t first = survey.wrong.front();
  const std::optional<int64_t> source = sources_of(pairing, {first}).front();
  if (!source) return std::nullopt;
  if (std::optional<Pattern> shift = shifted(pairing, survey, *source - first)) return shift;
  if (pairing.reference.columns() < kTellingFeatures && !is_permutation(pairing)) return std::nullopt;
  if (std::ranges::count(sources_of(pairing, survey.wrong.sample(kTraced)), std::optional<int64_t>()) > 0)
    return std::nullopt;
  return Pattern{
      Diagnosis::order,
      fmt::format(
          "Tokens are in each other's places, in no layout that cplab knows: the place of {} holds {}.{}",
          describe_token(pairing.documents, first), describe_token(pairing.documents, *source),
          pairing.documents.size() == 1 ? " If it is a pack, cplab needs its cu_seqlens." : ""),
      {{"holds_token", *source}}};
}

}  // namespace cplab::diff
