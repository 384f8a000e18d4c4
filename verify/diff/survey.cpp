#include "verify/diff/survey.hpp"

#include <algorithm>
#include <bit>

#include "verify/diff/rounding.hpp"

namespace cplab::diff {
namespace {

constexpr size_t kMostRuns = size_t{1} << 18;
constexpr int64_t kMostBins = 256;
constexpr double kLargestShare = 1e9;  // JSON has no infinity.
constexpr int64_t kTellingZeros = 4;

/// What the elements of one token add up to, over all the strips.
struct TokenFacts {
  double share = 0;
  double max_error = 0;
  double error_squares = 0;
  double reference_squares = 0;
  FactorSums sums;
  int64_t nonzero_values = 0;
  int64_t wrong_values = 0;
  int64_t wrong_zeros = 0;
  bool has_nan = false;
  bool is_non_finite = false;
  bool has_reference_nan = false;
};

void add_elements(TokenFacts& facts, const Tile& tile, Range elements) {
  for (int64_t i = elements.begin; i < elements.end(); ++i) {
    double value = tile.value(i);
    double reference = tile.reference(i);
    const double error = tile.error(i);
    const double share = tile.share(i);
    facts.share = larger(share, facts.share);
    facts.max_error = larger(error, facts.max_error);
    facts.error_squares += error * error;
    facts.reference_squares += ordinary_size(reference) * ordinary_size(reference);
    facts.nonzero_values += value != 0 ? 1 : 0;
    facts.wrong_values += share > 1 ? 1 : 0;
    facts.wrong_zeros += value == 0 && share > 1 ? 1 : 0;
    if (!std::isfinite(value + reference)) {
      facts.has_nan |= std::isnan(value);
      facts.has_reference_nan |= std::isnan(reference);
      facts.is_non_finite |= !std::isfinite(value) && value != reference;
      if (!std::isfinite(value)) value = 0;
      if (!std::isfinite(reference)) reference = 0;
    }
    const double per_unit = tile.tolerance(i) < 1e-300 ? 1 : 1 / tile.tolerance(i);
    value *= per_unit;
    reference *= per_unit;
    facts.sums.products += value * reference;
    facts.sums.reference_squares += reference * reference;
    facts.sums.tested_squares += value * value;
    facts.sums.nonzero += reference != 0 ? 1 : 0;
  }
}

/// Finds a gap of more than four times among shares without sorting them. Two shares with one exponent are
/// less than two times apart, so only the least and the greatest of each exponent matter.
class GapFinder {
 public:
  void add(double share) {
    auto& [least, greatest] = extremes_[std::bit_cast<uint64_t>(share) >> 52U & 2047U];
    least = std::min(least, share);
    greatest = std::max(greatest, share);
  }

  bool has_gap() const {
    double below = INFINITY;
    for (const auto& [least, greatest] : extremes_) {
      if (greatest < 0) continue;
      if (least > 4 * below && least > 0.5) return true;
      below = greatest;
    }
    return false;
  }

 private:
  std::vector<std::pair<double, double>> extremes_{2048, {INFINITY, -1}};
};

void note_held_token(Survey& survey, int64_t token, int rank, const TokenFacts& facts) {
  const bool is_wrong = facts.share > 1;
  if (is_wrong) survey.wrong.add(token);
  if (is_wrong && facts.nonzero_values == 0) survey.zeroed.add(token);
  if (facts.is_non_finite) survey.non_finite.add(token);
  if (facts.has_reference_nan) survey.reference_nans.add(token);
  if (facts.wrong_zeros == facts.wrong_values && facts.wrong_zeros >= kTellingZeros) ++survey.partly_zeroed;
  ++survey.held;
  if (facts.sums.nonzero > 0) ++survey.telling;
  if (survey.wrong.empty()) survey.clean_lead = survey.telling;
  survey.nonzero_values += facts.nonzero_values;
  survey.has_nan |= facts.has_nan;
  survey.max_error = std::max(survey.max_error, facts.max_error);
  survey.max_share = std::max(survey.max_share, facts.share);
  survey.sums_by_rank[rank] += facts.sums;
}

bool is_real(const Documents& documents, int64_t token) {
  const auto next = std::ranges::upper_bound(documents, token, {}, &Document::first);
  return next != documents.begin() && token < (next - 1)->first + (next - 1)->tokens;
}

}  // namespace

void TokenSet::add(int64_t token) {
  const bool extends = !runs_.empty() && runs_.back().end() == token;
  ++count_;
  if (!extends && runs_.size() == kMostRuns) return;
  if (!extends) runs_.push_back({token, 0});
  ++runs_.back().count;
  ++kept_;
}

std::vector<int64_t> TokenSet::sample(int64_t most) const {
  const int64_t wanted = std::min(most, kept_);
  std::vector<int64_t> tokens;
  auto run = runs_.begin();
  for (int64_t i = 0, before = 0; i < wanted; ++i) {
    const int64_t index = i * kept_ / wanted;
    for (; index >= before + run->count; ++run) before += run->count;
    tokens.push_back(run->begin + index - before);
  }
  return tokens;
}

FactorSums& FactorSums::operator+=(const FactorSums& other) {
  products += other.products;
  reference_squares += other.reference_squares;
  tested_squares += other.tested_squares;
  nonzero += other.nonzero;
  return *this;
}

double FactorSums::likeness() const {
  const double norms = std::sqrt(reference_squares) * std::sqrt(tested_squares);
  return norms > 0 ? products / norms : 0;
}

Survey::Survey(const Pairing& pairing) : sums_by_rank(pairing.cp()) {
  constexpr int64_t kTellingRows = 16;
  const Matrix values = pairing.in_token_order();
  bin_tokens = std::max<int64_t>(ceil_div(values.rows(), kMostBins), 1);
  bins.resize(ceil_div(values.rows(), bin_tokens));
  int64_t bin = 0;
  GapFinder gaps;
  double error_squares = 0;
  double reference_squares = 0;
  std::vector<TokenFacts> facts;
  for (const Range band : values.bands()) {
    const std::vector<int> ranks = pairing.placement.ranks_of(band);
    facts.assign(band.count, {});
    for (const Range strip : values.strips()) {
      const Tile tile(values, pairing.reference, pairing.tolerance, band, strip);
      for (int64_t row = 0; row < band.count; ++row) {
        if (ranks[row] >= 0) add_elements(facts[row], tile, {row * strip.count, strip.count});
      }
    }
    for (int64_t row = 0; row < band.count; ++row) {
      const int64_t token = band.begin + row;
      double share = std::min(facts[row].share, kLargestShare);
      if (ranks[row] >= 0) {
        note_held_token(*this, token, ranks[row], facts[row]);
        gaps.add(facts[row].share);
        error_squares += facts[row].error_squares;
        reference_squares += facts[row].reference_squares;
      } else if (is_real(pairing.documents, token)) {
        missing.add(token);
        share = kLargestShare;
      }
      if (token == (bin + 1) * bin_tokens) ++bin;
      if (share > bins[bin].share) bins[bin] = {share, ranks[row]};
    }
  }
  for (const FactorSums& own : sums_by_rank) sums += own;
  if (std::isnan(error_squares)) max_error = NAN;
  norm = std::sqrt(error_squares) / std::max(std::sqrt(reference_squares), 1e-300);
  has_gap = held < kTellingRows || gaps.has_gap();
}

}  // namespace cplab::diff
