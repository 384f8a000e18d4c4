#include "verify/subjects/shrink.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "support/arithmetic.hpp"

namespace cplab::subjects {
namespace {

using Variants = std::vector<TrialSpec>;

std::array<int64_t, 6> size_of(const TrialSpec& spec, Operation operation) {
  if (operation == Operation::step) {
    const auto prompts = std::ranges::count_if(spec.step.prompts, [](int64_t prompt) { return prompt > 0; });
    return {int64_t{spec.cp} * spec.step.dp,
            spec.row_slots() * (spec.packed ? 1 : std::ssize(spec.lengths)),
            std::ssize(spec.lengths),
            spec.step.microbatches + int64_t{spec.packed} + int64_t{spec.has_padding()},
            prompts,
            spec.mask.window};
  }
  const int64_t options = int64_t{spec.packed} + int64_t{spec.padded} +
                          int64_t{spec.mask_field != MaskField::none} +
                          int64_t{spec.dtype != DType::float32} + int64_t{spec.mask.kind != MaskKind::causal};
  return {spec.cp,
          spec.tokens(),
          std::ssize(spec.lengths),
          options,
          spec.heads + spec.kv_heads + spec.channels,
          spec.taps + spec.mask.window};
}

/// Returns smaller values to try, starting with the most drastic: the minimum, values with the same
/// remainder, half of `value`, and `value` - 1.
std::set<int64_t> smaller_than(int64_t value, int64_t step) {
  std::set<int64_t> values{1,
                           2,
                           value % step,
                           step,
                           value % step + step,
                           2 * step,
                           4 * step,
                           value / 2 / step * step + value % step,
                           value - step};
  std::erase_if(values, [&](int64_t one) { return one < 1 || one >= value; });
  return values;
}

void add_fewer_ranks(Variants& all, const TrialSpec& spec) {
  for (const int cp : {2, 3, spec.cp / 2}) {
    if (cp < 2 || cp >= spec.cp) continue;
    // What divided by the ranks still does, and what did not keeps a remainder.
    const auto scaled = [&](int64_t value, int64_t each) {
      return value / (each * spec.cp) * each * cp + std::min<int64_t>(value % (each * spec.cp), 1);
    };
    TrialSpec fewer = spec;
    fewer.cp = cp;
    const TrialSpec same = fewer;
    for (int64_t& length : fewer.lengths) length = scaled(length, 2);
    fewer.kv_heads = scaled(spec.kv_heads, 1);
    fewer.heads = fewer.kv_heads * (spec.heads / spec.kv_heads);
    fewer.channels = scaled(spec.channels, 1);
    all.insert(all.end(), {fewer, same});
  }
}

void add_shorter(Variants& all, const TrialSpec& spec, int64_t chunks) {
  for (size_t i = 0; spec.lengths.size() > 1 && i < spec.lengths.size(); ++i) {
    std::vector<int64_t>& lengths = all.emplace_back(spec).lengths;
    lengths.erase(lengths.begin() + static_cast<ptrdiff_t>(i));
  }
  for (size_t i = 0; i < spec.lengths.size(); ++i) {
    for (const int64_t length : smaller_than(spec.lengths[i], chunks))
      all.emplace_back(spec).lengths[i] = length;
  }
}

void add_plainer(Variants& all, const TrialSpec& spec) {
  all.emplace_back(spec).packed = false;
  all.emplace_back(spec).padded = false;
  all.emplace_back(spec).mask_field = MaskField::none;
  all.emplace_back(spec).dtype = DType::float32;
  all.emplace_back(spec).mask = {};
  all.emplace_back(spec).heads = spec.kv_heads;
  for (const int64_t heads : smaller_than(spec.kv_heads, spec.cp)) {
    all.emplace_back(spec).kv_heads = heads;
    all.back().heads = heads * (spec.heads / spec.kv_heads);
  }
  for (const int64_t channels : smaller_than(spec.channels, spec.cp))
    all.emplace_back(spec).channels = channels;
  for (const int64_t taps : smaller_than(spec.taps, 1)) all.emplace_back(spec).taps = taps;
  for (const int64_t window : smaller_than(spec.mask.window, 1)) all.emplace_back(spec).mask.window = window;
}

/// Returns the step with rows of `slots` at this CP size, and all its lengths in proportion. A row that had
/// padding keeps some, and no document becomes empty.
TrialSpec resized(const TrialSpec& spec, int cp, int64_t slots) {
  const int64_t before = spec.row_slots();
  TrialSpec small = spec;
  small.cp = cp;
  small.step.padded_to = spec.packed ? 0 : slots;
  for (size_t i = 0; i < spec.lengths.size(); ++i) {
    small.lengths[i] = std::max<int64_t>(ceil_div(spec.lengths[i] * slots, before), 1);
    if (!spec.packed && spec.lengths[i] < before) small.lengths[i] = std::min(small.lengths[i], slots - 1);
    if (!spec.step.prompts.empty())
      small.step.prompts[i] = spec.step.prompts[i] * small.lengths[i] / spec.lengths[i];
  }
  if (spec.packed) *std::ranges::max_element(small.lengths) -= small.tokens() - slots;
  small.mask.window = std::min(spec.mask.window, slots / 2);
  return small;
}

/// A step takes far longer than a split, so it has few variants, and the smallest come first.
Variants smaller_steps(const TrialSpec& spec) {
  Variants all;
  all.emplace_back(spec).step.dp = 1;
  for (size_t i = 0; spec.lengths.size() > (spec.packed ? 2 : 1) && i < spec.lengths.size(); ++i) {
    TrialSpec& fewer = all.emplace_back(spec);
    const auto place = static_cast<ptrdiff_t>(i);
    fewer.step.microbatches = 1;
    fewer.step.padded_to = spec.packed ? 0 : spec.row_slots();
    if (spec.packed) fewer.lengths[i == 0 ? 1 : i - 1] += spec.lengths[i];
    fewer.lengths.erase(fewer.lengths.begin() + place);
    if (!fewer.step.prompts.empty()) fewer.step.prompts.erase(fewer.step.prompts.begin() + place);
  }
  const int64_t remainder = std::min<int64_t>(spec.row_slots() % (2 * int64_t{spec.cp}), 1);
  for (const int cp : {std::min(spec.cp, 2), spec.cp}) {
    for (const int64_t chunk : {1, 3, 5}) all.push_back(resized(spec, cp, 2 * chunk * cp + remainder));
  }
  all.emplace_back(spec).step.microbatches = 1;
  all.emplace_back(spec).step.prompts.clear();
  all.emplace_back(spec).mask = {};
  std::erase_if(all,
                [](const TrialSpec& one) { return std::ranges::min(one.lengths) < 1 || one.labels() == 0; });
  return all;
}

Variants smaller_trials(const TrialSpec& spec, const Offer& offer) {
  if (offer.operation == Operation::step) return smaller_steps(spec);
  Variants all;
  add_fewer_ranks(all, spec);
  add_shorter(all, spec, chunks_per_document(offer.scheme.kind, spec.cp));
  add_plainer(all, spec);
  return all;
}

}  // namespace

TrialSpec shrink_trial(TrialSpec spec, const Offer& offer,
                       const std::function<bool(const TrialSpec&)>& still_fails) {
  const bool may_be_awkward = spec.is_awkward(offer);
  std::set<std::string> tried{spec.text(offer.operation)};
  for (bool moved = true; moved;) {
    const Variants variants = smaller_trials(spec, offer);
    const auto found = std::ranges::find_if(variants, [&](const TrialSpec& variant) {
      return variant.tokens() > 0 && size_of(variant, offer.operation) < size_of(spec, offer.operation) &&
             (may_be_awkward || !variant.is_awkward(offer)) &&
             tried.insert(variant.text(offer.operation)).second && still_fails(variant);
    });
    moved = found != variants.end();
    if (moved) spec = *found;
  }
  return spec;
}

}  // namespace cplab::subjects
