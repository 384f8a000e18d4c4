// The right values in the wrong places.
#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "kernels/tensors.hpp"
#include "verify/diff/patterns.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kTraced = 32;          // Wrong rows whose source is looked for.
constexpr int64_t kTellingFeatures = 4;  // A narrower row is like some other by chance.
constexpr int64_t kSievedFeatures = 8;
constexpr int64_t kMostCandidates = 1024;

bool matches_as(const Pairing& pairing, Placement placement) {
  Pairing other = pairing;
  other.placement = std::move(placement);
  other.is_gathered = false;
  const Rows rows(other);
  return rows.wrong.empty() && rows.missing.empty();
}

/// The token, nearest to `token` among equals, whose reference is what that row holds.
std::optional<int64_t> source_of(const Pairing& pairing, const Rows& rows, int64_t token) {
  const at::Tensor row = rows.values[token];
  const at::Tensor telling = std::get<1>(row.abs().topk(std::min(row.numel(), kSievedFeatures)));
  const at::Tensor rough = shares_of_tolerance(row.take(telling), pairing.reference.index_select(1, telling),
                                               pairing.tolerance.index_select(1, telling))
                               .amax(1);
  const at::Tensor candidates =
      std::get<1>(rough.topk(std::min(rough.numel(), kMostCandidates), 0, /*largest=*/false));
  const at::Tensor shares = shares_of_tolerance(row, pairing.reference.index_select(0, candidates),
                                                pairing.tolerance.index_select(0, candidates))
                                .amax(1);
  // Neighbouring tokens can be nearly alike, so a source must fit far better than the token's own reference.
  if (shares.min().item<double>() > std::min(1.0, rows.shares[token].item<double>() / 4)) return std::nullopt;
  const at::Tensor best = candidates.masked_select(shares == shares.min());
  return best[(best - token).abs().argmin()].item<int64_t>();
}

/// Whether single numbers are exactly the reference's, in any order.
bool is_permutation(const Pairing& pairing, const Rows& rows) {
  const auto sorted = [&](const at::Tensor& all) {
    return std::get<0>(all.index_select(0, index_tensor(rows.wrong)).sort(0));
  };
  return sorted(rows.values).equal(sorted(pairing.reference));
}

/// The ends are not compared, since a shift may wrap there or fill in anything.
std::optional<Pattern> shifted(const Pairing& pairing, const Rows& rows, int64_t by) {
  const int64_t count = pairing.reference.size(0) - std::abs(by);
  const auto from = [&](const at::Tensor& all, int64_t start) {
    return all.narrow(0, std::max<int64_t>(start, 0), count);
  };
  if (count < 4 * std::abs(by)) return std::nullopt;
  const at::Tensor agrees =
      shares_of_tolerance(from(rows.values, -by), from(pairing.reference, by), from(pairing.tolerance, by))
          .amax(1) <= 1;
  const int64_t ends = std::abs(by) * (std::ssize(pairing.documents) - 1);
  const auto left = agrees.logical_or(from(rows.ranks, -by) < 0).logical_not_().sum().item<int64_t>();
  if (left > ends || 4 * (left + std::abs(by)) > std::ssize(rows.wrong)) return std::nullopt;
  return Pattern{Diagnosis::order,
                 fmt::format("The tokens are shifted: each place holds the token {} {} it.", std::abs(by),
                             by > 0 ? "after" : "before"),
                 {{"shift", by}}};
}

/// Whether each rank holds some rank's whole shard.
std::optional<Pattern> swapped_ranks(const Pairing& pairing) {
  const std::vector<int64_t> sizes = pairing.placement.sizes();
  if (pairing.is_gathered || std::ranges::count(sizes, sizes.front()) != pairing.cp()) return std::nullopt;
  const std::vector<at::Tensor> shards = pairing.tested.split_with_sizes(sizes);
  const auto holds = [&](int rank, int owner, int64_t slots) {
    const at::Tensor tokens = index_tensor(pairing.placement.tokens[owner]).slice(0, 0, slots);
    const auto own = [&](const at::Tensor& all) { return all.index_select(0, tokens.clamp_min(0)); };
    const at::Tensor shares =
        shares_of_tolerance(shards[rank].slice(0, 0, slots), own(pairing.reference), own(pairing.tolerance));
    return (shares.amax(1) <= 1).logical_or_(tokens < 0).all().item<bool>();
  };
  std::vector<int> owners;
  for (int rank = 0; rank < pairing.cp(); ++rank) {
    for (int step = 0; step < pairing.cp() && std::ssize(owners) == rank; ++step) {
      const int owner = (rank + step) % pairing.cp();
      if (holds(rank, owner, 1) && holds(rank, owner, sizes.front())) owners.push_back(owner);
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

std::optional<Pattern> another_layout(const Pairing& pairing, const Rows& /*rows*/) {
  if (pairing.cp() == 1) return std::nullopt;
  const size_t documents = pairing.documents.size();
  std::vector<Scheme> schemes = other_schemes(pairing.scheme, documents);
  std::vector<int64_t> sizes = pairing.placement.sizes();
  if (pairing.is_gathered) {
    schemes.insert(schemes.begin(), pairing.scheme);
    if (pairing.tested.size(0) % pairing.cp() != 0) return std::nullopt;
    sizes.assign(pairing.cp(), pairing.tested.size(0) / pairing.cp());
  }
  for (const Scheme& scheme : schemes) {
    std::optional<Placement> placement = fit(scheme, pairing.documents, sizes);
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

std::optional<Pattern> moved_tokens(const Pairing& pairing, const Rows& rows) {
  if (std::optional<Pattern> swapped = swapped_ranks(pairing)) return swapped;
  const int64_t first = rows.wrong.front();
  const std::optional<int64_t> source = source_of(pairing, rows, first);
  for (const int64_t by : {int64_t{1}, int64_t{-1}, source.value_or(first + 1) - first}) {
    if (std::optional<Pattern> shift = shifted(pairing, rows, by)) return shift;
  }
  if (!source || (rows.values.size(1) < kTellingFeatures && !is_permutation(pairing, rows)))
    return std::nullopt;
  const int64_t traced = std::min(std::ssize(rows.wrong), kTraced);
  for (int64_t i = 1; i < traced; ++i) {
    if (!source_of(pairing, rows, rows.wrong[i * std::ssize(rows.wrong) / traced])) return std::nullopt;
  }
  return Pattern{
      Diagnosis::order,
      fmt::format(
          "Tokens are in each other's places, in no layout that cplab knows: the place of {} holds {}.{}",
          describe_token(pairing.documents, first), describe_token(pairing.documents, *source),
          pairing.documents.size() == 1 ? " If it is a pack, cplab needs its cu_seqlens." : ""),
      {{"holds_token", *source}}};
}

}  // namespace cplab::diff
