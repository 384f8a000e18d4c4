#include "verify/subjects/trial_spec.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab::subjects {
namespace {

/// The tokens before its own that Mamba-2's convolution reads.
constexpr int64_t kMambaHalo = 3;

const char* key_of_kv_heads(Operation operation) {
  return operation == Operation::mamba2 ? "groups" : "kv_heads";
}

Packing packing_of(const TrialSpec& spec, const Offer& offer, int64_t multiple) {
  if (!spec.packed) return Packing::of_rows(spec.lengths, multiple);
  if (!offer.scheme.cuts_whole_pack) return Packing::of_documents(spec.lengths, multiple);
  Packing packing = Packing::of_documents(spec.lengths, 1);
  packing.cu_seqlens_padded.back() = round_up(packing.slots(), multiple);
  return packing;
}

Names keys_of(Operation operation) {
  if (operation == Operation::shard) return {"cp", "rows", "pack", "padded", "attention_mask"};
  if (operation == Operation::step)
    return {"cp", "dp", "rows", "pack", "prompt", "padded_to", "padding", "microbatches", "window"};
  if (has_taps(operation)) return {"cp", "rows", "pack", "channels", "taps", "dtype", "pass"};
  if (operation == Operation::modal_filter) return {"cp", "rows", "pack", "channels", "dtype", "pass"};
  if (operation == Operation::mamba2)
    return {"cp", "rows", "pack", "heads", "groups", "head_dim", "state_size", "dtype", "pass"};
  return {"cp", "rows", "pack", "heads", "kv_heads", "head_dim", "mask", "window", "dtype", "pass"};
}

void set_key(TrialSpec& spec, std::string_view key, std::string_view value) {
  const auto number = [&](int64_t most) { return check_range(key, parse_size(key, value), 1, most); };
  if (key == "cp") spec.cp = static_cast<int>(number(limits::kThreadRanks));
  if (key == "rows" || key == "pack") {
    spec.packed = key == "pack";
    // Not as a list of sizes, where 300,212 would be taken for one number with a comma.
    for (const std::string_view length : split(value, ',')) spec.lengths.push_back(parse_size(key, length));
  }
  if (key == "padded") spec.padded = value.empty() || parse_choice(key, value, {"false", "true"}) == 1;
  if (key == "attention_mask") spec.mask_field = parse_name<MaskField>(key, value);
  if (key == "dtype") spec.dtype = parse_name<DType>(key, value);
  if (key == "pass") spec.backward = parse_choice(key, value, {"fwd", "fwd+bwd"}) == 1;
  if (key == "heads") spec.heads = number(limits::kWidth);
  if (key == "state_size") spec.state_size = number(limits::kWidth);
  if (key == "kv_heads" || key == "groups") spec.kv_heads = number(limits::kWidth);
  if (key == "head_dim") spec.head_dim = number(limits::kWidth);
  if (key == "mask") spec.mask.kind = static_cast<MaskKind>(parse_choice(key, value, {"causal", "full"}));
  if (key == "window") spec.mask = {MaskKind::window, number(limits::kSequenceTokens)};
  if (key == "channels") spec.channels = number(limits::kWidth);
  if (key == "taps") spec.taps = number(limits::kSequenceTokens);
  if (key == "dp") spec.step.dp = static_cast<int>(number(TrialSpec::kMostProcesses));
  if (key == "prompt") {
    for (const std::string_view length : split(value, ','))
      spec.step.prompts.push_back(check_range(key, parse_size(key, length), 0, StepShape::kMostSlots));
  }
  if (key == "padded_to") spec.step.padded_to = number(StepShape::kMostSlots);
  if (key == "padding") spec.step.pads_left = parse_choice(key, value, {"right", "left"}) == 1;
  if (key == "microbatches") spec.step.microbatches = number(StepShape::kMostSlots);
}

std::string step_text(const TrialSpec& spec) {
  const StepShape& step = spec.step;
  std::string all = fmt::format("cp:{}{}/{}:{}", spec.cp, step.dp > 1 ? fmt::format("/dp:{}", step.dp) : "",
                                spec.packed ? "pack" : "rows", fmt::join(spec.lengths, ","));
  if (std::ranges::any_of(step.prompts, [](int64_t prompt) { return prompt > 0; }))
    all += fmt::format("/prompt:{}", fmt::join(step.prompts, ","));
  if (step.padded_to > (spec.packed ? spec.tokens() : std::ranges::max(spec.lengths)))
    all += fmt::format("/padded_to:{}", step.padded_to);
  if (step.pads_left && spec.has_padding()) all += "/padding:left";
  if (step.microbatches > 1) all += fmt::format("/microbatches:{}", step.microbatches);
  return spec.mask.kind == MaskKind::window ? all + fmt::format("/window:{}", spec.mask.window) : all;
}

void validate_step(const TrialSpec& spec) {
  const int64_t rows = spec.packed ? 1 : std::ssize(spec.lengths);
  check_range("the slots of a step's rows", spec.row_slots() * rows * spec.step.dp, 2, StepShape::kMostSlots);
  check_range("cp times dp, with a process for each rank,", int64_t{spec.cp} * spec.step.dp, 1,
              TrialSpec::kMostProcesses);
  check_range("a step's shortest row or document", std::ranges::min(spec.lengths), 1, StepShape::kMostSlots);
  require_multiple("the number of rows", rows, "microbatches", spec.step.microbatches);
  if (!spec.step.prompts.empty() && spec.step.prompts.size() != spec.lengths.size()) {
    throw InputError(fmt::format("it has {} and {}.", counted(std::ssize(spec.lengths), "length"),
                                 counted(std::ssize(spec.step.prompts), "prompt")),
                     "Give one prompt for each row or document, as in rows:28,20/prompt:9,0.");
  }
  if (spec.packed && spec.has_padding())
    throw InputError("a pack has no padding.", "Leave out padded_to, or give rows in place of a pack.");
  if (spec.labels() == 0)
    throw InputError("none of its tokens has a label.", "Give a longer row or a shorter prompt.");
}

}  // namespace

std::string TrialSpec::text(Operation operation) const {
  if (operation == Operation::step) return step_text(*this);
  std::string all = fmt::format("cp:{}/{}:{}", cp, packed ? "pack" : "rows", fmt::join(lengths, ","));
  if (operation == Operation::shard) {
    if (padded) all += "/padded";
    return mask_field == MaskField::none ? all : all + "/attention_mask:" + name_of(mask_field);
  }
  if (has_heads(operation)) {
    all += fmt::format("/heads:{}", heads);
    if (kv_heads != heads) all += fmt::format("/{}:{}", key_of_kv_heads(operation), kv_heads);
    if (head_dim != TrialSpec().head_dim) all += fmt::format("/head_dim:{}", head_dim);
  } else {
    all += fmt::format("/channels:{}", channels);
  }
  if (has_taps(operation)) all += fmt::format("/taps:{}", taps);
  if (operation == Operation::mamba2 && state_size != TrialSpec().state_size)
    all += fmt::format("/state_size:{}", state_size);
  if (operation == Operation::attention) {
    if (mask.kind == MaskKind::full) all += "/mask:full";
    if (mask.kind == MaskKind::window) all += fmt::format("/window:{}", mask.window);
  }
  if (dtype != DType::float32) all += "/dtype:" + name_of(dtype);
  return backward ? all : all + "/pass:fwd";
}

int64_t TrialSpec::tokens() const {
  return std::reduce(lengths.begin(), lengths.end());
}

int64_t TrialSpec::row_slots() const {
  return std::max(step.padded_to, packed ? tokens() : std::ranges::max(lengths));
}

int64_t TrialSpec::labels() const {
  int64_t count = 0;
  for (size_t i = 0; i < lengths.size(); ++i)
    count += std::max<int64_t>(lengths[i] - std::max<int64_t>(prompt_of(i), 1), 0);
  return count;
}

Packing TrialSpec::packing(const Offer& offer) const {
  const bool pads = padded || offer.operation != Operation::shard;
  return packing_of(*this, offer, pads ? chunks_per_document(offer.scheme.kind, cp) : 1);
}

bool TrialSpec::divides(const Offer& offer) const {
  return packing_of(*this, offer, 1) == packing_of(*this, offer, chunks_per_document(offer.scheme.kind, cp));
}

std::optional<std::string> TrialSpec::unsupported_reason(const Offer& offer) const {
  if (offer.is_single_rank && cp > 1) return "it runs only at CP 1";
  if (offer.is_forward_only && backward) return "it has no backward pass, so it takes only the pass fwd";
  std::vector<Feature> needed;
  if (packed) needed.push_back(Feature::packs);
  if (!packed && lengths.size() > 1) needed.push_back(Feature::rows);
  if (offer.operation == Operation::shard && mask_field != MaskField::none)
    needed.push_back(Feature::attention_mask);
  if (offer.operation == Operation::attention) {
    if (mask.kind != MaskKind::causal)
      needed.push_back(mask.kind == MaskKind::full ? Feature::full : Feature::window);
    if (kv_heads != heads) needed.push_back(Feature::grouped_heads);
    // Padding follows its document, so only a mask that looks ahead can see it.
    if (mask.kind == MaskKind::full && packing(offer).slots() > tokens()) needed.push_back(Feature::padding);
  }
  if (offer.operation == Operation::step) {
    if (mask.kind == MaskKind::window) needed.push_back(Feature::window);
    if (step.microbatches > 1) needed.push_back(Feature::microbatches);
    if (step.dp > 1) needed.push_back(Feature::data_parallel);
  }
  for (const Feature feature : needed) {
    if (std::ranges::count(offer.features, feature) == 0)
      return fmt::format("it does not declare the feature {}", quote(name_of(feature)));
  }
  return std::nullopt;
}

TrialSpec TrialSpec::one_of(int64_t copies, Operation operation) const {
  TrialSpec one = *this;
  if (has_heads(operation)) {
    one.heads /= copies;
    one.kv_heads /= copies;
  } else {
    one.channels /= copies;
  }
  return one;
}

bool TrialSpec::is_awkward(const Offer& offer) const {
  if (std::ranges::count(lengths, 0) > 0) return true;
  // A trainer that says that it cannot take a batch has done no harm.
  if (offer.operation == Operation::step)
    return has_padding() || packed || row_slots() % (2 * int64_t{cp}) != 0;
  // Whatever its own layout, a split may insist on what zigzag attention needs after it.
  if (offer.operation == Operation::shard)
    return mask_field == MaskField::placeholder ||
           packing(offer) != packing_of(*this, offer, 2 * int64_t{cp});
  const bool may_trade =
      !offer.strategy || offer.strategy == "all-to-all" || offer.strategy == "hierarchical";
  if (may_trade && units(offer.operation) % cp != 0) return true;
  const int64_t halo = has_taps(offer.operation)              ? taps - 1
                       : offer.operation == Operation::mamba2 ? kMambaHalo
                                                              : 0;
  const int64_t shortest = packed ? std::ranges::min(lengths) : std::ranges::max(lengths);
  return shortest / chunks_per_document(offer.scheme.kind, cp) < halo;
}

TrialSpec parse_trial(std::string_view text, Operation operation) {
  TrialSpec spec;
  const Names keys = keys_of(operation);
  std::set<std::string_view> seen;
  for (const std::string_view part : split(text, '/')) {
    const size_t colon = std::min(part.find(':'), part.size());
    const std::string_view key = keys[parse_choice("a trial's key", trim(part.substr(0, colon)), keys)];
    if (!seen.insert(key == "pack" ? "rows" : key == "window" ? "mask" : key).second)
      throw InputError(fmt::format("{} repeats a setting from earlier in the name.", quote(part)),
                       "Leave one out.");
    set_key(spec, key, trim(part.substr(std::min(colon + 1, part.size()))));
  }
  if (spec.lengths.empty())
    throw InputError("it has no lengths.", "Add some, as in cp:2/rows:1003 or cp:2/pack:5,9.");
  if (!seen.contains(key_of_kv_heads(operation))) spec.kv_heads = spec.heads;
  require_multiple("heads", spec.heads, key_of_kv_heads(operation), spec.kv_heads);
  validate_lengths(spec.packed ? "pack" : "rows", spec.lengths, spec.packed);
  const int64_t width = spec.packed ? spec.tokens() : std::ranges::max(spec.lengths);
  check_range("the slots of all rows", width * (spec.packed ? 1 : std::ssize(spec.lengths)), 1,
              limits::kSequenceTokens);
  if (spec.mask_field == MaskField::dense)
    check_range("a length under a dense mask", width, 1, TrialSpec::kLongestDenseMask);
  if (operation == Operation::step) validate_step(spec);
  if (operation != Operation::shard)
    check_range("an operator's cp, with a process for each rank,", spec.cp, 1, TrialSpec::kMostProcesses);
  return spec;
}

}  // namespace cplab::subjects
