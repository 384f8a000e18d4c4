#include "verify/subjects/shrink.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace cplab::subjects {
namespace {

using Variants = std::vector<TrialSpec>;

std::array<int64_t, 6> size_of(const TrialSpec& spec) {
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

}  // namespace

TrialSpec shrink_trial(TrialSpec spec, const Offer& offer,
                       const std::function<bool(const TrialSpec&)>& still_fails) {
  const bool may_be_awkward = spec.is_awkward(offer);
  std::set<std::string> tried{spec.text(offer.operation)};
  for (bool moved = true; moved;) {
    Variants variants;
    add_fewer_ranks(variants, spec);
    add_shorter(variants, spec, chunks_per_document(offer.scheme.kind, spec.cp));
    add_plainer(variants, spec);
    const auto found = std::ranges::find_if(variants, [&](const TrialSpec& variant) {
      return variant.tokens() > 0 && size_of(variant) < size_of(spec) &&
             (may_be_awkward || !variant.is_awkward(offer)) &&
             tried.insert(variant.text(offer.operation)).second && still_fails(variant);
    });
    moved = found != variants.end();
    if (moved) spec = *found;
  }
  return spec;
}

}  // namespace cplab::subjects
