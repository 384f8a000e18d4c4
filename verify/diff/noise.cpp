#include "verify/diff/noise.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cplab::diff {
namespace {

// These are multiples of the relative tolerance, except for kTailShare. docs/diff.md has the measurements
// behind them.
constexpr double kTailReach = 4;
constexpr double kTailShare = 0.05;  // Of the rows.
constexpr double kQuietNorm = 0.25;
constexpr double kNoiseReach = 16;
constexpr double kNoiseNorm = 2;
constexpr double kLastDigits = 0.125;

/// A loss is a mean of values that were rounded to the run's precision. Their errors mostly cancel, so it
/// gets that precision's eps, and `second_look` then holds it to a quarter of that.
double usual_tolerance(const Evidence& evidence) {
  const double own = relative_tolerance(evidence.precision);
  if (!evidence.has_few_values || evidence.precision == Precision::exact) return own;
  const double of_run = relative_tolerance(evidence.run);
  return std::max(
      {own, evidence.run > Precision::float32 ? of_run / 16 : of_run, evidence.loss_noise / kQuietNorm});
}

bool has_no_pattern(const Explanation& found) {
  return found.pattern && found.pattern->diagnosis == Diagnosis::unknown;
}

/// A few errors a little past the tolerance, at the top of many that are under it.
bool is_tail(const Explanation& found, double tolerance) {
  // One token can be at an edge by chance.
  const bool is_chance =
      has_no_pattern(found) || (found.pattern->diagnosis == Diagnosis::edges && found.wrong_tokens == 1);
  return is_chance && !found.spread.stands_out && found.share_of_tolerance <= kTailReach &&
         found.spread.wrong_share <= kTailShare && found.spread.norm <= kQuietNorm * tolerance;
}

bool may_be_noise(const Explanation& found, double tolerance) {
  return !found.spread.stands_out && found.share_of_tolerance <= kNoiseReach &&
         found.spread.norm <= kNoiseNorm * tolerance;
}

/// Any error in a single number looks like a factor, so its diagnosis says nothing against rounding.
bool may_be_noisy_loss(const Evidence& evidence, const Explanation& found, double usual) {
  const bool is_from_16_bits =
      evidence.has_few_values && evidence.run > std::max(evidence.precision, Precision::float32);
  const double reach = kNoiseNorm * (evidence.control ? kQuietNorm * usual : usual);
  return is_from_16_bits && !evidence.told && !found.ranks_differ && found.spread.norm <= reach &&
         (found.pattern->diagnosis == Diagnosis::scale || has_no_pattern(found));
}

/// Looks for a pattern at wider tolerances, where noise no longer hides it. A pattern counts only if its
/// errors are well above the wider tolerance.
std::optional<Judgement> above_noise(const Evidence& evidence, double tolerance) {
  for (int times = 2; times <= kNoiseReach; times *= 2) {
    Explanation found = evidence.compare(Tolerance::of(times * tolerance));
    if (!found.pattern) break;
    const double stray = std::abs(found.pattern->details.value("factor", 1.0) - 1);
    if (!has_no_pattern(found) && (found.share_of_tolerance >= 2 || stray > kNoiseNorm * tolerance))
      return Judgement{std::move(found), times * tolerance};
  }
  return std::nullopt;
}

/// Float32 often holds what was computed more coarsely. Returns the precision whose rounding would cover the
/// errors. Rounding spares no token, so errors that begin part of the way along get no such excuse.
std::optional<Precision> coarser_rounding(const Evidence& evidence, const Judgement& mismatch) {
  const Explanation& found = mismatch.found;
  if (!found.spread.is_everywhere || found.pattern->details.contains("begins_at")) return std::nullopt;
  for (const Precision precision : {Precision::float32, Precision::float16, Precision::bfloat16}) {
    const double wider = relative_tolerance(precision);
    if (precision > evidence.precision && wider > mismatch.tolerance &&
        !evidence.compare(Tolerance::of(wider)).pattern)
      return precision;
  }
  return std::nullopt;
}

Judgement at_tolerance(const Evidence& evidence, Tolerance tolerance) {
  return {evidence.compare(tolerance), tolerance.relative};
}

/// Tests a match again at tighter tolerances, because it can come too easily in two ways. A tensor of a few
/// values, such as a loss, has no tail of errors, so each value must be as close as a large tensor is in
/// norm. And values that are all nearly equal, such as an untrained model's losses, match in any order.
Judgement second_look(const Evidence& evidence, Judgement match, double usual) {
  const double noise = evidence.control ? kControlMargin * evidence.control->spread.norm : 0;
  if (match.found.spread.norm > std::max(kQuietNorm * usual, noise)) {
    if (Judgement strict = at_tolerance(evidence, Tolerance::of(kQuietNorm * usual)); strict.found.pattern)
      return strict;
  }
  if (match.found.share_of_tolerance <= kLastDigits) return match;
  Judgement close = at_tolerance(evidence, Tolerance::of(kLastDigits * usual));
  const std::optional<Pattern>& pattern = close.found.pattern;
  // Two tokens can seem to have changed places by chance, and a whole layout or shift cannot.
  const bool is_reordered =
      pattern && pattern->diagnosis == Diagnosis::order && !pattern->details.contains("holds_token");
  return is_reordered ? std::move(close) : std::move(match);
}

Judgement against_control(const Evidence& evidence, const Explanation& control, double usual) {
  const double noise = control.spread.norm;
  if (!(noise < kUselessControl)) {
    Judgement strict = at_tolerance(evidence, Tolerance::of(usual));
    if (!has_no_pattern(strict.found)) return strict;
    strict.may_be_rounding = true;
    strict.found.pattern = {
        Diagnosis::unknown,
        fmt::format("The control itself is off by {:.3g}% in norm, which would hide any bug. Either it comes "
                    "from a different batch or model, or this tensor holds nothing but rounding error.",
                    100 * noise)};
    return strict;
  }
  Judgement one = at_tolerance(evidence, {std::max(usual, kControlMargin * control.share_of_tolerance),
                                          std::max(Tolerance::of(usual).factor, kControlMargin * noise)});
  // A tolerance that covers the control's worst element says little about the bulk.
  const double norm = one.found.spread.norm;
  if (!one.found.pattern && one.tolerance > usual &&
      norm > std::max(kQuietNorm * usual, kControlMargin * noise)) {
    one = at_tolerance(evidence, Tolerance::of(usual));
    if (has_no_pattern(one.found))
      one.found.pattern->text +=
          fmt::format(" They are {:.3g}% in norm, and the control's are {:.3g}%.", 100 * norm, 100 * noise);
  }
  return one;
}

}  // namespace

Judgement weigh(const Evidence& evidence) {
  const double usual = usual_tolerance(evidence);
  if (evidence.precision == Precision::exact) return at_tolerance(evidence, Tolerance::of(usual));
  Judgement one = evidence.control ? against_control(evidence, *evidence.control, usual)
                                   : at_tolerance(evidence, Tolerance::of(evidence.told.value_or(usual)));
  if (!one.found.pattern && !evidence.told) one = second_look(evidence, std::move(one), usual);
  if (!one.found.pattern || one.may_be_rounding) return one;
  if (!evidence.told && is_tail(one.found, one.tolerance)) {
    const Judgement wider = at_tolerance(evidence, Tolerance::of(kTailReach * one.tolerance));
    if (!wider.found.pattern) return wider;
  }
  if (may_be_noisy_loss(evidence, one.found, usual)) {
    one.may_be_rounding = true;
    one.found.pattern->text += fmt::format(
        " Rounding in {} can move a mean over few tokens that far. To tell, {}.", name_of(evidence.run),
        evidence.control ? "run both sides in float32" : "give a --control");
    return one;
  }
  if (!has_no_pattern(one.found)) return one;
  if (std::optional<Judgement> hidden = above_noise(evidence, one.tolerance)) return std::move(*hidden);

  const std::optional<Precision> coarser = coarser_rounding(evidence, one);
  const bool is_unmeasured = !evidence.told && !evidence.control;
  Pattern& pattern = one.found.pattern.value();
  if (is_unmeasured && may_be_noise(one.found, one.tolerance)) {
    one.may_be_rounding = true;
    pattern = {Diagnosis::unknown,
               fmt::format("The errors are {:.2g}% in norm, and none stands out. A deep model can amplify "
                           "rounding that far, but a bug could hide in it. To tell them apart, repeat the CP "
                           "1 run in a wider type and give its dump to --control.",
                           100 * one.found.spread.norm)};
  }
  if (!coarser) return one;
  if (is_unmeasured && *coarser <= evidence.run) {
    one.may_be_rounding = true;
    pattern.text += fmt::format(
        " They are no larger than rounding in {0}, which other tensors of these runs have. If this one was "
        "computed from such values, pass --dtype {0}, or give a --control.",
        name_of(evidence.run));
  } else {
    one.hint = fmt::format(
        " They are no larger than rounding in {0}: if either run computed in that{1}, pass --dtype {0}.",
        name_of(*coarser), coarser == Precision::float16 ? " or in TF32" : "");
  }
  return one;
}

}  // namespace cplab::diff
