#include "step/scenario_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

enum class Type { text, boolean, number, numbers };

struct Key {
  std::string_view name;
  Type type;
};

constexpr auto kKeys = std::to_array<Key>({
    {"model", Type::text},
    {"task", Type::text},
    {"dtype", Type::text},
    {"seed", Type::number},
    {"lengths", Type::numbers},
    {"cu_seqlens", Type::numbers},
    {"packed", Type::boolean},
    {"prompt", Type::number},
    {"pad_multiple", Type::number},
    {"sequence_parallel", Type::boolean},
    {"fp8", Type::boolean},
    {"cp", Type::number},
    {"tp", Type::number},
    {"pp", Type::number},
    {"dp", Type::number},
    {"ep", Type::number},
    {"world_size", Type::number},
    {"rank_order", Type::text},
    {"rank", Type::number},
    {"layout", Type::text},
    {"attention", Type::text},
    {"inner_cp", Type::number},
    {"attention_kernel", Type::text},
    {"mixers", Type::text},
    {"layers", Type::text},
    {"hidden", Type::number},
    {"heads", Type::number},
    {"kv_heads", Type::number},
    {"head_dim", Type::number},
    {"mask", Type::text},
    {"window", Type::number},
    {"query_gain", Type::number},
    {"experts", Type::number},
    {"top_k", Type::number},
    {"global_batch", Type::number},
    {"micro_batch", Type::number},
    {"ramp_up", Type::numbers},
    {"consumed_samples", Type::number},
    {"mask_shape", Type::numbers},
    {"memory_budget", Type::number},
});

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kMostLayers = 256;
constexpr int64_t kLargestGain = 4096;

int64_t number_or(const Field& object, std::string_view key, int64_t fallback, int64_t low, int64_t high) {
  const auto field = object.find(key);
  return field ? field->integer(low, high) : fallback;
}

bool is_set(const Field& object, std::string_view key) {
  const auto field = object.find(key);
  return field && field->boolean();
}

template <class Enum>
Enum choice_or(const Field& object, std::string_view key, Enum fallback) {
  const auto field = object.find(key);
  return field ? field->choice<Enum>() : fallback;
}

std::vector<LayerKind> parse_layers(const std::string& pattern) {
  if (pattern.empty() || pattern.find_first_not_of("SDH*M") != std::string::npos) {
    throw InputError(
        fmt::format("layers cannot be {}.", quote(pattern)),
        "Give a letter a layer: S, D or H for a Hyena operator, * for attention, M for Mamba-2.");
  }
  check_range("the number of layers", std::ssize(pattern), 1, kMostLayers);
  std::vector<LayerKind> layers;
  for (const char letter : pattern) layers.push_back(static_cast<LayerKind>(letter));
  return layers;
}

/// With the heads of one TP rank.
ModelShape default_shape(ModelKind model) {
  switch (model) {
    case ModelKind::evo2:
      return {parse_layers("SDH*"), 512, 16, 1, 1, 16};
    case ModelKind::mamba_hybrid:
      return {parse_layers("M*"), 128, 16, 2, 1, 8};
    case ModelKind::moe:
      return {parse_layers("**"), 128, 32, 4, 2, 8, 8, 2};
    case ModelKind::llama:
      break;
  }
  return {parse_layers("**"), 128, 32, 4, 2, 8};
}

Mask parse_mask(const Field& object) {
  const auto kind = object.find("mask");
  const auto window = object.find("window");
  return make_mask(kind ? std::optional(kind->choice<MaskKind>()) : std::nullopt,
                   window ? std::optional(window->integer(1, limits::kSequenceTokens)) : std::nullopt, "");
}

ModelShape parse_shape(const Field& object, ModelKind model, int tp) {
  ModelShape shape = default_shape(model);
  const int64_t heads_per_group = shape.heads / shape.kv_heads;
  if (const auto layers = object.find("layers")) shape.layers = parse_layers(layers->text());
  shape.hidden = number_or(object, "hidden", shape.hidden, 2, limits::kWidth);
  shape.heads = number_or(object, "heads", shape.heads * tp, 1, limits::kWidth);
  const bool grouped = shape.heads % (heads_per_group * tp) == 0;
  shape.kv_heads =
      number_or(object, "kv_heads", grouped ? shape.heads / heads_per_group : shape.heads, 1, limits::kWidth);
  shape.head_dim = number_or(object, "head_dim", shape.head_dim, 2, limits::kWidth);
  shape.experts = number_or(object, "experts", shape.experts, 0, limits::kWidth);
  shape.top_k = shape.experts > 0
                    ? number_or(object, "top_k", std::min<int64_t>(2, shape.experts), 1, limits::kWidth)
                    : 0;
  shape.mask = parse_mask(object);
  shape.query_gain = number_or(object, "query_gain", 1, 1, kLargestGain);
  return shape;
}

Topology parse_topology(const Field& object) {
  const auto size = [&](std::string_view key, int64_t high) {
    return static_cast<int>(number_or(object, key, 1, 1, high));
  };
  Topology topology{.tp = size("tp", limits::kThreadRanks),
                    .cp = size("cp", limits::kThreadRanks),
                    .pp = size("pp", limits::kThreadRanks),
                    .ep = size("ep", limits::kThreadRanks),
                    .order = choice_or(object, "rank_order", RankOrder::dp_then_pp)};
  const int64_t replica = int64_t{topology.tp} * topology.cp * topology.pp;
  // Without either key, the smallest world that holds the experts.
  const int64_t dp =
      number_or(object, "dp", std::lcm(topology.cp, topology.ep) / topology.cp, 1, limits::kThreadRanks);
  const int64_t world = number_or(object, "world_size", replica * dp, 1, limits::kWorldSize);
  if (object.find("dp") && world != replica * dp) {
    throw InputError(fmt::format("world_size is {}, but tp x cp x pp x dp is {}.", world, replica * dp),
                     "Give one of world_size and dp; the other follows.");
  }
  topology.world_size = static_cast<int>(check_range("tp x cp x pp x dp", world, 1, limits::kWorldSize));
  topology.validate();
  return topology;
}

void parse_documents(const Field& object, Scenario& scenario) {
  const auto packed = object.find("packed");
  const auto cu_seqlens = object.find("cu_seqlens");
  scenario.packed = packed ? packed->boolean() : cu_seqlens.has_value();
  if (cu_seqlens && (object.find("lengths") || !scenario.packed)) {
    throw InputError("cu_seqlens describes one pack, so it cannot go with lengths or with packed false.",
                     "Give either cu_seqlens, or lengths and packed.");
  }
  if (scenario.records) {
    for (const Record& record : *scenario.records) scenario.lengths.push_back(std::ssize(record.sequence));
  } else if (cu_seqlens) {
    scenario.lengths =
        lengths_from_cu_seqlens("cu_seqlens", cu_seqlens->integers(0, limits::kSequenceTokens));
  } else {
    scenario.lengths = object.at("lengths").integers(0, limits::kSequenceTokens);
  }
  validate_lengths("lengths", scenario.lengths, scenario.packed);
  if (const auto shape = object.find("mask_shape"))
    scenario.mask_shape = shape->integers(1, limits::kSequenceTokens);
  scenario.prompt = number_or(object, "prompt", 0, 0, limits::kSequenceTokens);
  scenario.pad_multiple = number_or(object, "pad_multiple", 1, 1, limits::kSequenceTokens);
  scenario.sequence_parallel = is_set(object, "sequence_parallel");
  scenario.fp8 = is_set(object, "fp8");
}

void parse_batch(const Field& object, Scenario& scenario) {
  const int64_t rows = scenario.packed ? 1 : std::ssize(scenario.lengths);
  scenario.micro_batch = number_or(object, "micro_batch", rows, 1, limits::kSamples);
  scenario.global_batch =
      number_or(object, "global_batch", round_up(rows, scenario.micro_batch * scenario.topology.dp()), 1,
                limits::kSamples);
  scenario.consumed_samples = number_or(object, "consumed_samples", 0, 0, kLargest);
  if (const auto ramp = object.find("ramp_up")) {
    const std::vector<int64_t> values = ramp->integers(0, kLargest);
    if (values.size() != 3) {
      throw InputError(
          fmt::format("ramp_up has {}, not 3.", counted(std::ssize(values), "number")),
          "Give the first global batch, its increment and the samples to ramp over: [16, 16, 1000].");
    }
    scenario.ramp_up = RampUp{values[0], values[1], values[2]};
  }
}

}  // namespace

Names scenario_keys() {
  Names names;
  for (const Key& key : kKeys) names.push_back(key.name);
  return names;
}

Scenario parse_scenario(const Field& object, const std::shared_ptr<const std::vector<Record>>& records) {
  for (const auto& [key, value] : object.object(scenario_keys()).json().items()) {
    if (value.is_null())
      throw InputError(fmt::format("{} is null.", key), "Give it a value, or leave it out for its default.");
  }
  Scenario scenario{.model = object.at("model").choice<ModelKind>(), .records = records};
  scenario.task = choice_or(object, "task", scenario.task);
  scenario.dtype = choice_or(object, "dtype", scenario.dtype);
  scenario.seed = number_or(object, "seed", 0, 0, kLargest);
  scenario.topology = parse_topology(object);
  scenario.rank = static_cast<int>(number_or(object, "rank", 0, 0, limits::kWorldSize));
  scenario.shape = parse_shape(object, scenario.model, scenario.topology.tp);
  scenario.layout = choice_or(object, "layout", scenario.layout);
  scenario.attention = choice_or(object, "attention", scenario.attention);
  scenario.attention_kernel = choice_or(object, "attention_kernel", scenario.attention_kernel);
  scenario.inner_cp = static_cast<int>(
      number_or(object, "inner_cp", default_inner_cp(scenario.topology.cp), 1, limits::kThreadRanks));
  scenario.mixers = choice_or(object, "mixers", scenario.mixers);
  if (const auto budget = object.find("memory_budget")) scenario.memory_budget = budget->integer(1, kLargest);
  parse_documents(object, scenario);
  parse_batch(object, scenario);
  scenario.validate();
  return scenario;
}

void set_key(Json& scenario, const std::string& key, const Json& value) {
  if (key == "lengths" && scenario.erase("cu_seqlens") > 0) scenario["packed"] = true;
  if (key == "cu_seqlens") {
    scenario.erase("lengths");
    scenario.erase("packed");
  }
  if (key == "dp") scenario.erase("world_size");
  if (key == "world_size") scenario.erase("dp");
  scenario[key] = value;
  if (value.is_null()) scenario.erase(key);
}

Json value_from_text(std::string_view key, std::string_view text) {
  const auto* found = std::ranges::find(kKeys, key, &Key::name);
  if (found == kKeys.end())
    throw InputError(fmt::format("unknown key {}.", quote(key)), suggest(key, scenario_keys()));
  if (text == "null") return nullptr;
  switch (found->type) {
    case Type::boolean:
      return parse_choice(key, text, {"false", "true"}) == 1;
    case Type::number:
      return parse_size(key, text);
    case Type::numbers:
      return parse_sizes(key, text);
    case Type::text:
      break;
  }
  return std::string(text);
}

}  // namespace cplab
