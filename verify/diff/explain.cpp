#include "verify/diff/explain.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cplab::diff {
namespace {

constexpr const char* kNoPattern = "The errors have no pattern that cplab knows.";

/// For each bin of neighbouring tokens, the worst one's share of its tolerance, and its rank.
Json profile_of(const Pairing& pairing, const Survey& survey) {
  Json profile{{"tokens", pairing.reference.rows()}, {"bin_tokens", survey.bin_tokens}};
  for (const auto& [share, rank] : survey.bins) {
    profile["shares"].push_back(share < 1e-300 ? 0 : std::stod(fmt::format("{:.3g}", share)));
    profile["ranks"].push_back(rank < 0 ? Json() : Json(rank));
  }
  return profile;
}

Pattern unknown(const Pairing& pairing, const Survey& survey) {
  const int64_t first = survey.wrong.front();
  Pattern pattern{Diagnosis::unknown, kNoPattern};
  if (first > 0 && std::ranges::binary_search(pairing.documents, first, {}, &Document::first)) {
    pattern.text +=
        " They begin at the start of a document, as happens when attention crosses documents or positions do "
        "not restart.";
    pattern.details["begins_at"] = "document";
  } else if (first > 0 && std::ranges::binary_search(pairing.placement.chunk_starts(), first)) {
    pattern.text +=
        " They begin at the start of a chunk, as happens when a rank lacks the other ranks' keys or uses the "
        "wrong positions.";
    pattern.details["begins_at"] = "chunk";
  }
  return pattern;
}

std::optional<Pattern> pattern_of(const Pairing& pairing, const Survey& survey) {
  if (survey.wrong.empty())
    return survey.missing.empty() ? constant_factor(pairing, survey) : missing_tokens(pairing, survey);
  const PatternTest another_layout = [](const Pairing& own, const Survey& /*survey*/) {
    return in_another_layout(own);
  };
  // From the tests that must account for every value to those that need fit only roughly.
  for (const PatternTest test : {non_finite_values, missing_tokens, another_layout, constant_factor,
                                 zeroed_tokens, moved_tokens, errors_at_edges}) {
    if (std::optional<Pattern> pattern = test(pairing, survey)) return pattern;
  }
  return unknown(pairing, survey);
}

/// Whether all the copies are within `tolerance` of the first.
bool are_alike(const std::vector<Matrix>& ranks, const Matrix& tolerance) {
  return std::all_of(ranks.begin() + 1, ranks.end(),
                     [&](const Matrix& own) { return agrees(own, ranks.front(), tolerance); });
}

std::optional<Pattern> unreduced(const Pairing& pairing, const std::vector<Matrix>& ranks) {
  // Equal terms are a factor, and are better called one.
  const at::Tensor none =
      at::zeros({1, 1}, at::kDouble).expand({pairing.reference.rows(), pairing.reference.columns()});
  if (are_alike(ranks, none)) return std::nullopt;
  for (const auto& [name, factor] : {std::pair("sum", 1.0), {"mean", 1 / real(std::ssize(ranks))}}) {
    if (!agrees(summed(ranks, factor), pairing)) continue;
    return Pattern{
        Diagnosis::dropped,
        fmt::format("The ranks differ, and their {0} matches: it has not been reduced over CP. If it was "
                    "dumped before that, pass --reduce {0}.",
                    name),
        {{"reduce", name}}};
  }
  return std::nullopt;
}

std::optional<Pattern> copy_pattern(const Pairing& pairing, const Survey& survey,
                                    const std::vector<Matrix>& ranks) {
  if (survey.wrong.empty()) return constant_factor(pairing, survey);
  if (!survey.reference_nans.empty())
    return Pattern{
        Diagnosis::nan, "The reference itself has NaNs. Fix the CP 1 run first.", {{"in_reference", true}}};
  if (!survey.non_finite.empty())
    return Pattern{Diagnosis::nan, survey.has_nan ? "It has NaNs." : "It has infinities."};
  if (std::optional<Pattern> terms = unreduced(pairing, ranks)) return terms;
  if (survey.nonzero_values == 0) return Pattern{Diagnosis::dropped, "It is all zeros."};
  return constant_factor(pairing, survey).value_or(Pattern{Diagnosis::unknown, kNoPattern});
}

}  // namespace

Explanation measure(const Survey& survey) {
  constexpr int64_t kChanceLead = 4;  // A few narrow rows can be right by chance.
  return {.wrong_tokens = survey.wrong.count() + survey.missing.count(),
          .max_error = survey.max_error,
          .share_of_tolerance = survey.max_share,
          .spread = {survey.norm, real(survey.wrong.count()) / real(std::max<int64_t>(survey.held, 1)),
                     survey.has_gap,
                     survey.clean_lead < kChanceLead && 2 * survey.wrong.count() >= survey.telling}};
}

Explanation explain(const Pairing& pairing) {
  const Survey survey(pairing);
  Explanation found = measure(survey);
  found.pattern = pattern_of(pairing, survey);
  found.profile = profile_of(pairing, survey);
  if (!found.pattern) return found;
  found.token = found.pattern->token.value_or(survey.wrong.empty() ? 0 : survey.wrong.front());
  if (const int rank = pairing.placement.rank_of(*found.token); rank >= 0) found.rank = rank;
  return found;
}

Pairing with_copy(const Pairing& like, const Matrix& copy, int cp) {
  const int64_t count = like.reference.rows();
  // One rank has every row, and the others are there to give the CP size.
  std::vector<int64_t> sizes(cp);
  sizes.front() = count;
  return {.reference = like.reference,
          .tolerance = like.tolerance,
          .documents = {{0, count, count}},
          .tested = copy,
          .placement = Cut(sizes, {{0, 0, 0, 1, count}}, {}),
          .is_gathered = true,
          .factor_tolerance = like.factor_tolerance};
}

Explanation explain_copies(const Pairing& like, const std::vector<Matrix>& ranks, int cp) {
  Explanation found;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const Pairing pairing = with_copy(like, ranks[rank], cp);
    const Survey survey(pairing);
    const Explanation own = measure(survey);
    if (!std::isnan(found.max_error) && !(own.max_error <= found.max_error)) found.max_error = own.max_error;
    if (rank == 0 || own.share_of_tolerance > found.share_of_tolerance) {
      found.share_of_tolerance = own.share_of_tolerance;
      found.spread = own.spread;
    }
    if (found.pattern && (found.pattern->diagnosis == Diagnosis::nan || !std::isnan(own.max_error))) continue;
    found.pattern = copy_pattern(pairing, survey, ranks);
    if (found.pattern) found.rank = rank;
  }
  found.ranks_differ =
      found.pattern && found.pattern->diagnosis != Diagnosis::nan && !are_alike(ranks, like.tolerance);
  return found;
}

Explanation explain_replicated(const Pairing& like, const std::vector<at::Tensor>& ranks, int cp) {
  return explain_copies(like, {ranks.begin(), ranks.end()}, cp);
}

}  // namespace cplab::diff
