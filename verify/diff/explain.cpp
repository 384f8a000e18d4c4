#include "verify/diff/explain.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "verify/diff/rounding.hpp"

namespace cplab::diff {
namespace {

constexpr int64_t kMostBins = 256;
constexpr double kLargestShare = 1e9;  // JSON has no infinity.

/// For each bin of neighbouring tokens, the worst one's share of its tolerance, and its rank.
Json profile_of(const Rows& rows) {
  const int64_t tokens = rows.shares.size(0);
  const int64_t width = ceil_div(tokens, kMostBins);
  const at::Tensor shares = rows.shares.to(at::kDouble).clamp_max(kLargestShare);
  for (const int64_t token : rows.missing) shares[token] = kLargestShare;
  Json profile{{"tokens", tokens}, {"bin_tokens", width}};
  for (int64_t first = 0; first < tokens; first += width) {
    const int64_t worst = first + shares.slice(0, first, first + width).argmax().item<int64_t>();
    profile["shares"].push_back(std::stod(fmt::format("{:.3g}", shares[worst].item<double>())));
    profile["ranks"].push_back(rows.rank_of(worst) < 0 ? Json() : Json(rows.rank_of(worst)));
  }
  return profile;
}

Pattern unknown(const Pairing& pairing, const Rows& rows) {
  const int64_t first = rows.wrong.front();
  std::string text = "The errors have no pattern that cplab knows.";
  if (first > 0 && std::ranges::binary_search(pairing.documents, first, {}, &Document::first)) {
    text +=
        " They begin at the start of a document, as happens when attention crosses documents or positions do "
        "not restart.";
  } else if (first > 0 && std::ranges::binary_search(pairing.placement.chunk_starts, first)) {
    text +=
        " They begin at the start of a chunk, as happens when a rank lacks the other ranks' keys or uses the "
        "wrong positions.";
  }
  return {Diagnosis::unknown, text};
}

std::optional<Pattern> pattern_of(const Pairing& pairing, const Rows& rows) {
  if (rows.wrong.empty())
    return rows.missing.empty() ? constant_factor(pairing, rows) : missing_tokens(pairing, rows);
  // From the tests that must account for every value to those that need fit only roughly.
  for (const PatternTest test : {non_finite_values, missing_tokens, another_layout, constant_factor,
                                 zeroed_tokens, moved_tokens, errors_at_edges}) {
    if (std::optional<Pattern> pattern = test(pairing, rows)) return pattern;
  }
  return unknown(pairing, rows);
}

/// Rounding has a long tail, but no gap in it.
bool has_gap(const at::Tensor& shares) {
  constexpr int64_t kTellingRows = 16;
  constexpr double kGap = 4;
  if (shares.numel() < kTellingRows) return true;
  const at::Tensor sorted = std::get<0>(shares.sort());
  const at::Tensor upper = sorted.slice(0, 1);
  return (upper > kGap * sorted.slice(0, 0, -1)).logical_and_(upper > 0.5).any().item<bool>();
}

Explanation measure(const Pairing& pairing, const Rows& rows) {
  const at::Tensor is_skipped = (rows.ranks < 0).unsqueeze(1);
  const at::Tensor errors = (rows.values - pairing.reference)
                                .abs_()
                                .masked_fill_((rows.values == pairing.reference).logical_or_(is_skipped), 0);
  const auto norm = [](const at::Tensor& values) {
    return at::linalg_vector_norm(values, 2, std::nullopt, /*keepdim=*/false, at::kDouble).item<double>();
  };
  const double size = norm(ordinary_sizes(pairing.reference).masked_fill_(is_skipped, 0));
  const at::Tensor shares = rows.shares.masked_select(rows.ranks >= 0);
  return {.wrong_tokens = std::ssize(rows.wrong) + std::ssize(rows.missing),
          .max_error = errors.max().item<double>(),
          .share_of_tolerance = rows.shares.max().item<double>(),
          .spread = {norm(errors) / std::max(size, 1e-300),
                     static_cast<double>(rows.wrong.size()) /
                         static_cast<double>(std::max<int64_t>(shares.numel(), 1)),
                     has_gap(shares)}};
}

Pattern replicated_pattern(const Pairing& pairing, const Rows& rows, const std::vector<at::Tensor>& ranks) {
  if (!rows.values.isfinite().logical_or_(rows.values == pairing.reference).all().item<bool>())
    return {Diagnosis::nan, rows.values.isnan().any().item<bool>() ? "It has NaNs." : "It has infinities."};
  if (pairing.reference.isnan().any().item<bool>())
    return {Diagnosis::nan, "The reference itself has NaNs. Fix the CP 1 run first."};
  // Equal terms are a factor, and are better called one.
  if (std::ranges::any_of(ranks, [&](const at::Tensor& own) { return !own.equal(ranks.front()); })) {
    at::Tensor sum = at::zeros_like(pairing.reference);
    for (const at::Tensor& own : ranks) sum += own;
    for (const auto& [name, whole] : {std::pair("sum", sum), {"mean", sum / std::ssize(ranks)}}) {
      if (shares_of_tolerance(whole, pairing.reference, pairing.tolerance).max().item<double>() > 1) continue;
      return {
          Diagnosis::dropped,
          fmt::format("The ranks differ, and their {0} matches: it has not been reduced over CP. If it was "
                      "dumped before that, pass --reduce {0}.",
                      name),
          {{"reduce", name}}};
    }
  }
  if (!rows.values.any().item<bool>()) return {Diagnosis::dropped, "It is all zeros."};
  return {Diagnosis::unknown, "The errors have no pattern that cplab knows."};
}

}  // namespace

Explanation explain(const Pairing& pairing) {
  const Rows rows(pairing);
  Explanation found = measure(pairing, rows);
  found.pattern = pattern_of(pairing, rows);
  found.profile = profile_of(rows);
  if (!found.pattern) return found;
  found.token = found.pattern->token.value_or(rows.wrong.empty() ? 0 : rows.wrong.front());
  if (const int rank = rows.rank_of(*found.token); rank >= 0) found.rank = rank;
  return found;
}

Explanation explain_replicated(const Pairing& like, const std::vector<at::Tensor>& ranks, int cp) {
  Pairing pairing = like;
  const int64_t count = like.reference.size(0);
  pairing.documents = {{0, count, count}};
  pairing.is_gathered = true;
  // One rank has every row, and the others are there to give the CP size.
  pairing.placement = {place({}, 1, pairing.documents).tokens};
  pairing.placement.tokens.resize(cp);

  Explanation found;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    pairing.tested = ranks[rank];
    const Rows rows(pairing);
    const Explanation own = measure(pairing, rows);
    if (!std::isnan(found.max_error) && !(own.max_error <= found.max_error)) found.max_error = own.max_error;
    if (rank == 0 || own.share_of_tolerance > found.share_of_tolerance) {
      found.share_of_tolerance = own.share_of_tolerance;
      found.spread = own.spread;
    }
    if (found.pattern && (found.pattern->diagnosis == Diagnosis::nan || !std::isnan(own.max_error))) continue;
    found.pattern = constant_factor(pairing, rows);
    if (!rows.wrong.empty()) {
      const Pattern other = replicated_pattern(pairing, rows, ranks);
      if (!found.pattern || other.diagnosis != Diagnosis::unknown) found.pattern = other;
    }
    if (found.pattern) found.rank = rank;
  }
  return found;
}

}  // namespace cplab::diff
