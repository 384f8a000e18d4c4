// Patterns in the values themselves: NaNs, gaps and factors.
#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "verify/diff/patterns.hpp"

namespace cplab::diff {
namespace {

constexpr size_t kMostListed = 8;

/// "4-5, 14-15", and no more than a few such.
std::string list_tokens(const TokenSet& tokens) {
  std::vector<std::string> runs;
  for (const Range run : tokens.runs()) {
    if (runs.size() == kMostListed) return fmt::format("{} and more", fmt::join(runs, ", "));
    runs.push_back(run.count == 1 ? std::to_string(run.begin)
                                  : fmt::format("{}-{}", run.begin, run.end() - 1));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string also_wrong(int64_t count) {
  return count == 0 ? "" : fmt::format(" The values of {} are wrong too.", counted(count, "other token"));
}

/// Returns nothing if the values are too few to tell a factor from any other error.
std::optional<double> factor_of(const Pairing& pairing, const FactorSums& sums) {
  if (sums.reference_squares == 0 || (sums.nonzero < 2 && pairing.reference.size() > 1)) return std::nullopt;
  return sums.products / sums.reference_squares;
}

/// Returns whether the tensor matches once each rank's values are divided by its factor.
bool explains(const Pairing& pairing, const std::vector<double>& factors) {
  const Matrix values = pairing.in_token_order();
  const auto undo = [&](Range rows, Range columns) {
    std::vector<double> own;
    for (const int rank : pairing.placement.ranks_of(rows)) own.push_back(rank < 0 ? 1 : factors[rank]);
    return values.read_doubles(rows, columns) / at::tensor(own, at::kDouble).unsqueeze(1);
  };
  return agrees(Matrix(values.rows(), values.columns(), undo), pairing);
}

/// The rows of a batch share a token's place, so one row's zeros are only some of its values.
std::optional<Pattern> partly_zeroed_tokens(const Survey& survey) {
  if (survey.partly_zeroed != survey.wrong.count()) return std::nullopt;
  return Pattern{
      Diagnosis::dropped,
      fmt::format("Zeros take the place of some values of {}, as when one row of a batch loses them: {}.",
                  counted(survey.wrong.count(), "token"), list_tokens(survey.wrong)),
      {{"tokens", survey.wrong.count()}}};
}

std::string meaning_of(double factor, int cp, double tolerance) {
  const auto is = [&](double value) {
    return cp > 1 && std::abs(factor / value - 1) <= std::max(tolerance, 1e-6);
  };
  if (is(cp))
    return ", which is the CP size: a sum over CP ranks where a mean is due, or a loss multiplied by it";
  if (is(1.0 / cp)) return ", which is one over the CP size: a mean over CP ranks where a sum is due";
  return is(cp * cp) ? ", which is the square of the CP size" : "";
}

}  // namespace

std::optional<Pattern> non_finite_values(const Pairing& /*pairing*/, const Survey& survey) {
  if (const TokenSet& own = survey.reference_nans; !own.empty()) {
    return Pattern{Diagnosis::nan,
                   fmt::format("The reference itself has NaNs, in {}: {}. Fix the CP 1 run first.",
                               counted(own.count(), "token"), list_tokens(own)),
                   {{"tokens", own.count()}, {"in_reference", true}},
                   own.front()};
  }
  const TokenSet& tokens = survey.non_finite;
  if (tokens.empty()) return std::nullopt;
  return Pattern{Diagnosis::nan,
                 fmt::format("There are {} in {}: {}.{}", survey.has_nan ? "NaNs" : "infinities",
                             counted(tokens.count(), "token"), list_tokens(tokens),
                             also_wrong(survey.wrong.count() - tokens.count())),
                 {{"tokens", tokens.count()}},
                 tokens.front()};
}

std::optional<Pattern> missing_tokens(const Pairing& pairing, const Survey& survey) {
  if (survey.missing.empty()) return std::nullopt;
  return Pattern{
      Diagnosis::dropped,
      fmt::format(
          "No rank holds {}: {}. That is what is left over when a length is cut into {} equal chunks.{}",
          counted(survey.missing.count(), "token"), list_tokens(survey.missing),
          chunks_per_document(pairing.scheme.kind, pairing.cp()), also_wrong(survey.wrong.count())),
      {{"tokens", survey.missing.count()}},
      survey.missing.front()};
}

std::optional<Pattern> zeroed_tokens(const Pairing& pairing, const Survey& survey) {
  const TokenSet& zeroed = survey.zeroed;
  // Zeros spoil what follows them, but in a mask or among labels a wrong value is 0 as often as not.
  const bool leads =
      !zeroed.empty() && zeroed.front() == survey.wrong.front() && pairing.reference.columns() > 1;
  if (zeroed.count() != survey.wrong.count() && !leads) return partly_zeroed_tokens(survey);
  return Pattern{Diagnosis::dropped,
                 fmt::format("There are only zeros for {}: {}.{}", counted(zeroed.count(), "token"),
                             list_tokens(zeroed), also_wrong(survey.wrong.count() - zeroed.count())),
                 {{"tokens", zeroed.count()}}};
}

std::optional<Pattern> constant_factor(const Pairing& pairing, const Survey& survey) {
  constexpr double kFitError = 0x1p-48;  // The fit's own rounding, which matters only to integers.
  const auto is_off = [&](double factor) {
    return std::abs(factor - 1) > std::max(pairing.factor_tolerance, kFitError);
  };
  const std::optional<double> factor = factor_of(pairing, survey.sums);
  // Among a few values, rounding can lean one way.
  constexpr int64_t kTellingValues = 256;
  if (survey.wrong.empty() && survey.nonzero_values < kTellingValues) return std::nullopt;
  if (factor && is_off(*factor) && explains(pairing, std::vector(pairing.cp(), *factor))) {
    return Pattern{Diagnosis::scale,
                   fmt::format("It is the reference times {:.5g}{}.", *factor,
                               meaning_of(*factor, pairing.cp(), pairing.factor_tolerance)),
                   {{"factor", *factor}}};
  }
  if (pairing.cp() == 1 || survey.wrong.empty()) return std::nullopt;
  std::vector<double> factors;
  for (const FactorSums& own : survey.sums_by_rank) factors.push_back(factor_of(pairing, own).value_or(1));
  if (std::ranges::none_of(factors, is_off) || !explains(pairing, factors)) return std::nullopt;
  // Errors that a factor near 1 is enough to excuse are no sign of one factor for each rank.
  if (factor && !is_off(*factor) && explains(pairing, std::vector(pairing.cp(), *factor)))
    return std::nullopt;
  return Pattern{Diagnosis::scale,
                 fmt::format("Each rank's shard is the reference times a factor of its own: {:.4g}. This "
                             "happens when each rank averages over its own tokens only.",
                             fmt::join(factors, ", ")),
                 {{"factors", factors}}};
}

}  // namespace cplab::diff
