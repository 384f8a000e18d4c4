#include "step/scenario_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <type_traits>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

using KeyType = ScenarioKey::Type;

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kMostLayers = 256;
constexpr int64_t kLargestGain = 4096;

/// A row of the table. Each method returns the row with one more rule.
struct KeyRow : ScenarioKey {
  /// Computes the default from earlier keys, in place of the field's initial value.
  KeyRow with_default(void (*set_default)(Scenario&)) && {
    read = [inner = read, set_default](const Field& object, Scenario& scenario) {
      set_default(scenario);
      inner(object, scenario);
    };
    return std::move(*this);
  }

  /// Runs `step` once the key has its value, whether that was given or is the default.
  KeyRow then(void (*step)(Scenario&)) && {
    read = [inner = read, step](const Field& object, Scenario& scenario) {
      inner(object, scenario);
      step(scenario);
    };
    return std::move(*this);
  }

  /// Leaves the key out of a written scenario unless `matters` holds.
  KeyRow written_if(bool (*matters)(const Scenario&)) && {
    write = [inner = write, matters](const Scenario& scenario) {
      return matters(scenario) ? inner(scenario) : Json();
    };
    return std::move(*this);
  }

  /// Leaves the key out of a written scenario while it has the value that a new Scenario has.
  KeyRow written_if_changed() && {
    write = [inner = write](const Scenario& scenario) {
      const Json value = inner(scenario);
      return value == inner(Scenario()) ? Json() : value;
    };
    return std::move(*this);
  }
};

/// Follows a path of member pointers, such as &Scenario::shape and &ModelShape::hidden, to a field.
template <auto... kPath>
auto& field_at(auto& scenario) {
  return (scenario.*....*kPath);
}

template <auto... kPath>
using FieldType = std::remove_reference_t<decltype(field_at<kPath...>(std::declval<Scenario&>()))>;

/// Returns the row of a key that has a field of its own. The field keeps its value if the key is not given.
template <auto... kPath>
KeyRow field_key(std::string_view name, KeyType type, auto parse, auto print) {
  return {{name, type,
           [=](const Field& object, Scenario& scenario) {
             if (const auto value = object.find(name)) field_at<kPath...>(scenario) = parse(*value);
           },
           [=](const Scenario& scenario) { return Json(print(field_at<kPath...>(scenario))); }}};
}

template <auto... kPath>
KeyRow number_key(std::string_view name, int64_t low, int64_t high) {
  const auto parse = [=](const Field& value) {
    return static_cast<FieldType<kPath...>>(value.integer(low, high));
  };
  return field_key<kPath...>(name, KeyType::number, parse, std::identity());
}

template <auto... kPath>
KeyRow boolean_key(std::string_view name) {
  return field_key<kPath...>(name, KeyType::boolean, std::mem_fn(&Field::boolean), std::identity());
}

template <auto... kPath>
KeyRow choice_key(std::string_view name) {
  using Enum = FieldType<kPath...>;
  return field_key<kPath...>(name, KeyType::text, std::mem_fn(&Field::choice<Enum>), name_of<Enum>);
}

int64_t number_or(const Field& object, std::string_view key, int64_t fallback, int64_t low, int64_t high) {
  const auto field = object.find(key);
  return field ? field->integer(low, high) : fallback;
}

std::vector<LayerKind> parse_layers(const std::string& pattern) {
  if (pattern.empty() || pattern.find_first_not_of("SDH*M") != std::string::npos) {
    throw InputError(
        fmt::format("layers cannot be {}.", quote(pattern)),
        "Give one letter for each layer: S, D or H for a Hyena operator, * for attention, M for Mamba-2.");
  }
  check_range("the number of layers", std::ssize(pattern), 1, kMostLayers);
  std::vector<LayerKind> layers;
  for (const char letter : pattern) layers.push_back(static_cast<LayerKind>(letter));
  return layers;
}

std::string layer_pattern(const std::vector<LayerKind>& layers) {
  std::string pattern;
  for (const LayerKind layer : layers) pattern += static_cast<char>(layer);
  return pattern;
}

/// Returns the model's shape at TP 1.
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

/// The model is required, and gives the keys of the shape their defaults.
void read_model(const Field& object, Scenario& scenario) {
  scenario.model = object.at("model").choice<ModelKind>();
  scenario.shape = default_shape(scenario.model);
}

/// Reads lengths, cu_seqlens and packed. A user's records take the place of the first two.
void read_documents(const Field& object, Scenario& scenario) {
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
}

/// Reads dp and world_size, of which either gives the other. Without both, the world is the smallest whose
/// CP x DP ranks are a multiple of EP.
void read_world_size(const Field& object, Scenario& scenario) {
  Topology& topology = scenario.topology;
  const int64_t replica = int64_t{topology.tp} * topology.cp * topology.pp;
  const int64_t dp =
      number_or(object, "dp", std::lcm(topology.cp, topology.ep) / topology.cp, 1, limits::kThreadRanks);
  const int64_t world = number_or(object, "world_size", replica * dp, 1, limits::kWorldSize);
  if (object.find("dp") && world != replica * dp) {
    throw InputError(fmt::format("world_size is {}, but tp x cp x pp x dp is {}.", world, replica * dp),
                     "Give one of world_size and dp; the other follows.");
  }
  topology.world_size = static_cast<int>(check_range("tp x cp x pp x dp", world, 1, limits::kWorldSize));
}

/// Keeps the model's ratio of heads to KV heads if each TP rank then has whole groups. Otherwise every head
/// gets a KV head of its own.
void set_default_kv_heads(Scenario& scenario) {
  const ModelShape usual = default_shape(scenario.model);
  const int64_t heads_per_group = usual.heads / usual.kv_heads;
  const int64_t heads = scenario.shape.heads;
  const bool grouped = heads % (heads_per_group * scenario.topology.tp) == 0;
  scenario.shape.kv_heads = grouped ? heads / heads_per_group : heads;
}

/// Reads mask and window. A window alone implies the mask "window".
void read_mask(const Field& object, Scenario& scenario) {
  const auto kind = object.find("mask");
  const auto window = object.find("window");
  scenario.shape.mask =
      make_mask(kind ? std::optional(kind->choice<MaskKind>()) : std::nullopt,
                window ? std::optional(window->integer(1, limits::kSequenceTokens)) : std::nullopt, "");
}

/// A model without experts ignores top_k.
void read_top_k(const Field& object, Scenario& scenario) {
  const int64_t experts = scenario.shape.experts;
  scenario.shape.top_k =
      experts > 0 ? number_or(object, "top_k", std::min<int64_t>(2, experts), 1, limits::kWidth) : 0;
}

/// Reads micro_batch and global_batch. By default one microbatch holds all the rows, and a step has the
/// fewest samples that cover them.
void read_batch_sizes(const Field& object, Scenario& scenario) {
  const int64_t rows = scenario.packed ? 1 : std::ssize(scenario.lengths);
  scenario.micro_batch = number_or(object, "micro_batch", rows, 1, limits::kSamples);
  scenario.global_batch =
      number_or(object, "global_batch", round_up(rows, scenario.micro_batch * scenario.topology.dp()), 1,
                limits::kSamples);
}

RampUp parse_ramp_up(const Field& field) {
  const std::vector<int64_t> values = field.integers(0, kLargest);
  if (values.size() == 3) return {values[0], values[1], values[2]};
  throw InputError(
      fmt::format("ramp_up has {}, not 3.", counted(std::ssize(values), "number")),
      "Give the first global batch, its increment and the samples to ramp over: [16, 16, 1000].");
}

Json ramp_up_json(const std::optional<RampUp>& ramp) {
  return ramp ? Json{ramp->start, ramp->increment, ramp->samples} : Json();
}

std::vector<ScenarioKey> data_keys() {
  return {
      {"model", KeyType::text, read_model, [](const Scenario& s) { return name_of(s.model); }},
      choice_key<&Scenario::task>("task"),
      choice_key<&Scenario::dtype>("dtype"),
      number_key<&Scenario::seed>("seed", 0, kLargest),
      {"lengths", KeyType::numbers, nullptr, &Scenario::lengths,
       [](Json& keys) {
         if (keys.erase("cu_seqlens") > 0) keys["packed"] = true;
       }},
      // A pack is written as lengths and packed, however it was given.
      {"cu_seqlens", KeyType::numbers, nullptr, [](const Scenario& /*s*/) { return Json(); },
       [](Json& keys) {
         keys.erase("lengths");
         keys.erase("packed");
       }},
      {"packed", KeyType::boolean, read_documents, &Scenario::packed},
      number_key<&Scenario::prompt>("prompt", 0, limits::kSequenceTokens).written_if_changed(),
      number_key<&Scenario::pad_multiple>("pad_multiple", 1, limits::kSequenceTokens).written_if_changed(),
      boolean_key<&Scenario::sequence_parallel>("sequence_parallel").written_if_changed(),
      boolean_key<&Scenario::fp8>("fp8").written_if_changed(),
  };
}

std::vector<ScenarioKey> parallelism_keys() {
  return {
      number_key<&Scenario::topology, &Topology::cp>("cp", 1, limits::kThreadRanks),
      number_key<&Scenario::topology, &Topology::tp>("tp", 1, limits::kThreadRanks),
      number_key<&Scenario::topology, &Topology::pp>("pp", 1, limits::kThreadRanks),
      {"dp", KeyType::number, nullptr, [](const Scenario& s) { return s.topology.dp(); },
       [](Json& keys) { keys.erase("world_size"); }},
      number_key<&Scenario::topology, &Topology::ep>("ep", 1, limits::kThreadRanks),
      {"world_size", KeyType::number, read_world_size,
       [](const Scenario& s) { return s.topology.world_size; }, [](Json& keys) { keys.erase("dp"); }},
      // This key completes the topology, which later defaults rely on.
      choice_key<&Scenario::topology, &Topology::order>("rank_order").then([](Scenario& s) {
        s.topology.validate();
      }),
      number_key<&Scenario::rank>("rank", 0, limits::kWorldSize),
      choice_key<&Scenario::layout>("layout"),
      choice_key<&Scenario::attention>("attention"),
      number_key<&Scenario::inner_cp>("inner_cp", 1, limits::kThreadRanks)
          .with_default([](Scenario& s) { s.inner_cp = default_inner_cp(s.topology.cp); })
          .written_if([](const Scenario& s) { return s.attention == AttentionStrategy::hierarchical; }),
      choice_key<&Scenario::attention_kernel>("attention_kernel").written_if_changed(),
      choice_key<&Scenario::mixers>("mixers"),
  };
}

std::vector<ScenarioKey> shape_keys() {
  return {
      field_key<&Scenario::shape, &ModelShape::layers>(
          "layers", KeyType::text, [](const Field& value) { return parse_layers(value.text()); },
          layer_pattern),
      number_key<&Scenario::shape, &ModelShape::hidden>("hidden", 2, limits::kWidth),
      number_key<&Scenario::shape, &ModelShape::heads>("heads", 1, limits::kWidth)
          .with_default([](Scenario& s) { s.shape.heads *= s.topology.tp; }),
      number_key<&Scenario::shape, &ModelShape::kv_heads>("kv_heads", 1, limits::kWidth)
          .with_default(set_default_kv_heads),
      number_key<&Scenario::shape, &ModelShape::head_dim>("head_dim", 2, limits::kWidth),
      {"mask", KeyType::text, nullptr, [](const Scenario& s) { return name_of(s.shape.mask.kind); }},
      {"window", KeyType::number, read_mask,
       [](const Scenario& s) {
         return s.shape.mask.kind == MaskKind::window ? Json(s.shape.mask.window) : Json();
       }},
      number_key<&Scenario::shape, &ModelShape::query_gain>("query_gain", 1, kLargestGain)
          .written_if_changed(),
      number_key<&Scenario::shape, &ModelShape::experts>("experts", 0, limits::kWidth),
      {"top_k", KeyType::number, read_top_k,
       [](const Scenario& s) { return s.shape.experts > 0 ? Json(s.shape.top_k) : Json(); }},
  };
}

std::vector<ScenarioKey> batch_keys() {
  return {
      {"global_batch", KeyType::number, nullptr, &Scenario::global_batch},
      {"micro_batch", KeyType::number, read_batch_sizes, &Scenario::micro_batch},
      field_key<&Scenario::ramp_up>("ramp_up", KeyType::numbers, parse_ramp_up, ramp_up_json),
      number_key<&Scenario::consumed_samples>("consumed_samples", 0, kLargest)
          .written_if([](const Scenario& s) { return s.ramp_up.has_value(); }),
      field_key<&Scenario::mask_shape>(
          "mask_shape", KeyType::numbers,
          [](const Field& value) { return value.integers(1, limits::kSequenceTokens); }, std::identity())
          .written_if_changed(),
      field_key<&Scenario::memory_budget>(
          "memory_budget", KeyType::bytes, [](const Field& value) { return value.integer(1, kLargest); },
          or_null<int64_t>),
  };
}

}  // namespace

const std::vector<ScenarioKey>& scenario_key_table() {
  static const std::vector<ScenarioKey> table = [] {
    std::vector<ScenarioKey> all;
    for (const auto& part : {data_keys(), parallelism_keys(), shape_keys(), batch_keys()})
      all.insert(all.end(), part.begin(), part.end());
    return all;
  }();
  return table;
}

}  // namespace cplab
