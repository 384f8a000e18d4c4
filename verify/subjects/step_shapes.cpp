#include "verify/subjects/step_shapes.hpp"

#include <algorithm>
#include <set>

#include "support/rng.hpp"

namespace cplab::subjects {
namespace {

/// A batch has at most this many slots where its CP size allows, so that the default vocabulary has an id for
/// each. The ids that a rank embeds then tell which slots it holds.
constexpr int64_t kDistinctSlots = 120;

/// Data parallelism is tried only where it needs no more processes than this.
constexpr int kMostRanksWithReplicas = 4;

constexpr int64_t kTriesForEachDraw = 20;

/// Returns a length that 2 × CP divides. Its chunks have an odd length, so that it is unlikely to equal one
/// of the model's own sizes. Two rows of it fit in kDistinctSlots up to CP 10.
int64_t usual_length(int cp) {
  return 2 * int64_t{cp} * (cp <= 4 ? 7 : cp <= 6 ? 5 : 3);
}

/// The first three are those that a slow offer gets at every CP size.
std::vector<TrialSpec> fixed_steps(int cp) {
  const int64_t chunks = 2 * int64_t{cp};
  const int64_t length = usual_length(cp);
  const int64_t third = length / 3;
  const auto rows = [&](std::vector<int64_t> lengths, StepShape step) {
    return TrialSpec{.cp = cp, .lengths = std::move(lengths), .step = std::move(step)};
  };
  const auto pack = [&](std::vector<int64_t> lengths, std::vector<int64_t> prompts) {
    return TrialSpec{.cp = cp, .lengths = std::move(lengths), .packed = true, .step = {std::move(prompts)}};
  };
  std::vector<TrialSpec> all{
      rows({length}, {.prompts = {third}}),
      pack({chunks, length - chunks}, {0, third / 2}),
      rows({length, length - third}, {.prompts = {third, 2}, .pads_left = true}),
      rows({length, length - third}, {.prompts = {third, 2}}),
      rows({length, length}, {.prompts = {2, length / 2 + 1}}),
      rows({length}, {.prompts = {length - length / chunks + 1}}),  // Only the last chunk has labels.
      rows({length + 1}, {.prompts = {third}}),
      pack({third + 1, 1, length - third - 2}, {third / 2, 0, 2}),
      rows({length, length}, {.prompts = {2, length / 2 + 1}, .microbatches = 2})};
  all.push_back(all.front());
  all.back().mask = {MaskKind::window, 5};
  if (2 * cp <= kMostRanksWithReplicas) all.push_back(rows({length}, {.prompts = {third}, .dp = 2}));
  return all;
}

TrialSpec drawn_step(const Offer& offer, const std::vector<int>& cps, int64_t seed, int64_t index) {
  const auto has = [&](Feature feature) { return std::ranges::count(offer.features, feature) > 0; };
  Rng rng(seed, index);
  TrialSpec spec{.cp = rng.among(cps), .packed = rng.one_in(3) && has(Feature::packs)};
  if (rng.one_in(4) && has(Feature::data_parallel) && !spec.packed && 2 * spec.cp <= kMostRanksWithReplicas)
    spec.step.dp = 2;
  const int64_t count = spec.packed ? rng.between(2, 4) : rng.among<int64_t>({1, 2, 2, 3});
  const int64_t chunks = 2 * int64_t{spec.cp};
  const int64_t room = kDistinctSlots / (spec.packed ? 2 : std::max<int64_t>(count * spec.step.dp, 2));
  const int64_t chunk = std::min(rng.among<int64_t>({3, 5, 7, 9, 11}), std::max<int64_t>(room / chunks, 2));
  const int64_t slots = chunks * chunk - (rng.one_in(4) ? rng.between(1, chunks - 1) : 0);
  const bool is_ragged = rng.one_in(2);
  for (int64_t left = slots, i = 0; i < count; ++i) {
    const int64_t length = spec.packed
                               ? (i + 1 == count ? left : rng.between(1, std::max<int64_t>(left / 2, 1)))
                           : is_ragged && (i > 0 || count == 1) ? rng.between(2, slots)
                                                                : slots;
    left -= length;
    spec.lengths.push_back(length);
    spec.step.prompts.push_back(rng.one_in(3) ? 0 : rng.between(0, std::max<int64_t>(length - 1, 0)));
  }
  spec.step.padded_to = spec.packed ? 0 : slots;
  spec.step.pads_left = rng.one_in(2);
  if (rng.one_in(3) && has(Feature::microbatches) && !spec.packed) spec.step.microbatches = count;
  if (rng.one_in(4) && has(Feature::window)) spec.mask = {MaskKind::window, rng.between(2, slots)};
  return spec;
}

}  // namespace

std::vector<PlannedTrial> plan_steps(const Offer& offer, const ShapeChoice& choice) {
  const std::vector<int> cps = choice.cps.empty() ? std::vector{2, 4} : choice.cps;
  std::vector<PlannedTrial> plan;
  std::set<std::string> names;
  const auto add = [&](const TrialSpec& spec) {
    const bool is_new = std::ranges::min(spec.lengths) > 0 && spec.labels() > 0 &&
                        names.insert(spec.text(Operation::step)).second;
    if (is_new) plan.push_back({spec});
    return is_new;
  };
  for (const int cp : cps) {
    std::vector<TrialSpec> fixed = fixed_steps(cp);
    if (offer.is_slow && cp != cps.front()) fixed.resize(3);
    // A model with a window of its own needs no `call.window`, so its absence is not worth reporting.
    std::erase_if(fixed, [&](const TrialSpec& spec) {
      return spec.mask.kind == MaskKind::window && spec.unsupported_reason(offer);
    });
    for (const TrialSpec& spec : fixed) add(spec);
  }
  const int64_t draws = choice.draws.value_or(offer.is_slow ? 0 : ShapeChoice::kUsualDraws);
  for (int64_t index = 0, drawn = 0; drawn < draws && index < kTriesForEachDraw * draws; ++index)
    drawn += add(drawn_step(offer, cps, choice.seed, index)) ? 1 : 0;
  // Each change of the ranks needs a new process group.
  std::ranges::stable_sort(
      plan, {}, [](const PlannedTrial& trial) { return std::pair(trial.spec.cp, trial.spec.step.dp); });
  return plan;
}

}  // namespace cplab::subjects
