// Patterns in the values themselves: NaNs, gaps and factors.
#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "kernels/tensors.hpp"
#include "verify/diff/patterns.hpp"

namespace cplab::diff {
namespace {

constexpr size_t kMostListed = 8;

/// "4-5, 14-15", and no more than a few such.
std::string list_tokens(const std::vector<int64_t>& tokens) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < tokens.size(); first = ++last) {
    if (runs.size() == kMostListed) return fmt::format("{} and more", fmt::join(runs, ", "));
    while (last + 1 < tokens.size() && tokens[last + 1] == tokens[last] + 1) ++last;
    runs.push_back(last == first ? std::to_string(tokens[first])
                                 : fmt::format("{}-{}", tokens[first], tokens[last]));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string also_wrong(int64_t count) {
  return count == 0 ? "" : fmt::format(" The values of {} are wrong too.", counted(count, "other token"));
}

/// By least squares over the rows of `mask`, in which a large channel counts no more than the others. None if
/// they are too few to tell a factor from any other error.
std::optional<double> factor_over(const Pairing& pairing, const Rows& rows, const at::Tensor& mask) {
  const at::Tensor tolerance = pairing.tolerance.index({mask});
  const at::Tensor unit = tolerance.masked_fill(tolerance == 0, 1);
  const auto part = [&](const at::Tensor& all) {
    return all.index({mask}).nan_to_num_(0, 0, 0).to(at::kDouble).div_(unit).flatten();
  };
  const at::Tensor reference = part(pairing.reference);
  const auto norm = reference.dot(reference).item<double>();
  if (norm == 0 || (reference.count_nonzero().item<int64_t>() < 2 && pairing.reference.numel() > 1))
    return std::nullopt;
  return part(rows.values).dot(reference).item<double>() / norm;
}

/// `factors` is one for all rows, or one for each.
bool explains(const Pairing& pairing, const Rows& rows, const at::Tensor& factors) {
  const at::Tensor undone = rows.values / factors.to(rows.values.scalar_type());
  const at::Tensor shares = shares_of_tolerance(undone, pairing.reference, pairing.tolerance).amax(1);
  return (shares <= 1).logical_or_(rows.ranks < 0).all().item<bool>();
}

/// The rows of a batch share a token's place, so one row's zeros are only some of its values.
std::optional<Pattern> partly_zeroed_tokens(const Pairing& pairing, const Rows& rows) {
  constexpr int64_t kTellingZeros = 4;
  const auto of_wrong = [&](const at::Tensor& all) { return all.index_select(0, index_tensor(rows.wrong)); };
  const at::Tensor values = of_wrong(rows.values);
  const at::Tensor is_wrong =
      shares_of_tolerance(values, of_wrong(pairing.reference), of_wrong(pairing.tolerance)) > 1;
  if (is_wrong.logical_and(values != 0).any().item<bool>() ||
      is_wrong.sum(1).min().item<int64_t>() < kTellingZeros)
    return std::nullopt;
  return Pattern{
      Diagnosis::dropped,
      fmt::format("Zeros take the place of some values of {}, as when one row of a batch loses them: {}.",
                  counted(std::ssize(rows.wrong), "token"), list_tokens(rows.wrong)),
      {{"tokens", rows.wrong.size()}}};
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

std::optional<Pattern> non_finite_values(const Pairing& pairing, const Rows& rows) {
  const at::Tensor is_held = rows.ranks >= 0;
  const auto tokens_with = [&](const at::Tensor& mask) {
    return where_true(mask.any(1).logical_and_(is_held));
  };
  if (const auto own = tokens_with(pairing.reference.isnan()); !own.empty()) {
    return Pattern{Diagnosis::nan,
                   fmt::format("The reference itself has NaNs, in {}: {}. Fix the CP 1 run first.",
                               counted(std::ssize(own), "token"), list_tokens(own)),
                   {{"tokens", own.size()}},
                   own.front()};
  }
  const at::Tensor is_odd =
      rows.values.isfinite().logical_not_().logical_and_(rows.values != pairing.reference);
  const std::vector<int64_t> tokens = tokens_with(is_odd);
  if (tokens.empty()) return std::nullopt;
  return Pattern{
      Diagnosis::nan,
      fmt::format("There are {} in {}: {}.{}", rows.values.isnan().any().item<bool>() ? "NaNs" : "infinities",
                  counted(std::ssize(tokens), "token"), list_tokens(tokens),
                  also_wrong(std::ssize(rows.wrong) - std::ssize(tokens))),
      {{"tokens", tokens.size()}},
      tokens.front()};
}

std::optional<Pattern> missing_tokens(const Pairing& pairing, const Rows& rows) {
  if (rows.missing.empty()) return std::nullopt;
  return Pattern{
      Diagnosis::dropped,
      fmt::format(
          "No rank holds {}: {}. That is what is left over when a length is cut into {} equal chunks.{}",
          counted(std::ssize(rows.missing), "token"), list_tokens(rows.missing),
          chunks_per_document(pairing.scheme.kind, pairing.cp()), also_wrong(std::ssize(rows.wrong))),
      {{"tokens", rows.missing.size()}},
      rows.missing.front()};
}

std::optional<Pattern> zeroed_tokens(const Pairing& pairing, const Rows& rows) {
  const std::vector<int64_t> zeroed = where_true((rows.values == 0).all(1).logical_and_(rows.shares > 1));
  // Zeros spoil what follows them, but in a mask or among labels a wrong value is 0 as often as not.
  const bool leads = !zeroed.empty() && zeroed.front() == rows.wrong.front() && rows.values.size(1) > 1;
  if (zeroed.empty() || (zeroed != rows.wrong && !leads)) return partly_zeroed_tokens(pairing, rows);
  return Pattern{Diagnosis::dropped,
                 fmt::format("There are only zeros for {}: {}.{}", counted(std::ssize(zeroed), "token"),
                             list_tokens(zeroed), also_wrong(std::ssize(rows.wrong) - std::ssize(zeroed))),
                 {{"tokens", zeroed.size()}}};
}

std::optional<Pattern> constant_factor(const Pairing& pairing, const Rows& rows) {
  const auto is_off = [&](double factor) { return std::abs(factor - 1) > pairing.factor_tolerance; };
  const std::optional<double> factor = factor_over(pairing, rows, rows.ranks >= 0);
  // Among a few values, rounding can lean one way.
  constexpr int64_t kTellingValues = 256;
  if (rows.wrong.empty() &&
      (!factor || !is_off(*factor) || rows.values.count_nonzero().item<int64_t>() < kTellingValues))
    return std::nullopt;
  if (factor && explains(pairing, rows, at::scalar_tensor(*factor, at::kDouble))) {
    if (!is_off(*factor)) return std::nullopt;
    return Pattern{Diagnosis::scale,
                   fmt::format("It is the reference times {:.5g}{}.", *factor,
                               meaning_of(*factor, pairing.cp(), pairing.factor_tolerance)),
                   {{"factor", *factor}}};
  }
  if (pairing.cp() == 1 || rows.wrong.empty()) return std::nullopt;
  std::vector<double> factors;
  for (int rank = 0; rank < pairing.cp(); ++rank)
    factors.push_back(factor_over(pairing, rows, rows.ranks == rank).value_or(1));
  if (std::ranges::none_of(factors, is_off) ||
      !explains(pairing, rows, at::tensor(factors, at::kDouble).take(rows.ranks).unsqueeze(1))) {
    return std::nullopt;
  }
  return Pattern{Diagnosis::scale,
                 fmt::format("Each rank's shard is the reference times a factor of its own: {:.4g}. This "
                             "happens when each rank averages over its own tokens only.",
                             fmt::join(factors, ", ")),
                 {{"factors", factors}}};
}

}  // namespace cplab::diff
