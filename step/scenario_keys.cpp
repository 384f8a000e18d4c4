// A scenario written back as its keys.
#include "step/scenario_json.hpp"
#include "support/error.hpp"

namespace cplab {

Json to_json(const Scenario& scenario) {
  const auto& [layers, vocabulary, hidden, heads, kv_heads, head_dim, experts, top_k, mask, query_gain] =
      scenario.shape;
  std::string pattern;
  for (const LayerKind layer : layers) pattern += static_cast<char>(layer);

  Json json;
  json["model"] = name_of(scenario.model);
  json["task"] = name_of(scenario.task);
  json["dtype"] = name_of(scenario.dtype);
  json["seed"] = scenario.seed;
  json["lengths"] = scenario.lengths;
  json["packed"] = scenario.packed;
  if (scenario.prompt > 0) json["prompt"] = scenario.prompt;
  if (scenario.pad_multiple > 1) json["pad_multiple"] = scenario.pad_multiple;
  if (scenario.sequence_parallel) json["sequence_parallel"] = true;
  if (scenario.fp8) json["fp8"] = true;
  json["cp"] = scenario.topology.cp;
  json["tp"] = scenario.topology.tp;
  json["pp"] = scenario.topology.pp;
  json["dp"] = scenario.topology.dp();
  json["ep"] = scenario.topology.ep;
  json["world_size"] = scenario.topology.world_size;
  json["rank_order"] = name_of(scenario.topology.order);
  json["rank"] = scenario.rank;
  json["layout"] = name_of(scenario.layout);
  json["attention"] = name_of(scenario.attention);
  if (scenario.attention == AttentionStrategy::hierarchical) json["inner_cp"] = scenario.inner_cp;
  if (scenario.attention_kernel != AttentionKernel::automatic)
    json["attention_kernel"] = name_of(scenario.attention_kernel);
  json["mixers"] = name_of(scenario.mixers);
  json["layers"] = pattern;
  json["hidden"] = hidden;
  json["heads"] = heads;
  json["kv_heads"] = kv_heads;
  json["head_dim"] = head_dim;
  json["mask"] = name_of(mask.kind);
  if (mask.kind == MaskKind::window) json["window"] = mask.window;
  if (query_gain > 1) json["query_gain"] = query_gain;
  json["experts"] = experts;
  if (experts > 0) json["top_k"] = top_k;
  json["global_batch"] = scenario.global_batch;
  json["micro_batch"] = scenario.micro_batch;
  if (const auto& ramp = scenario.ramp_up) {
    json["ramp_up"] = std::vector{ramp->start, ramp->increment, ramp->samples};
    json["consumed_samples"] = scenario.consumed_samples;
  }
  if (!scenario.mask_shape.empty()) json["mask_shape"] = scenario.mask_shape;
  if (scenario.memory_budget) json["memory_budget"] = *scenario.memory_budget;
  return json;
}

Json briefly(const Scenario& scenario) {
  const Json all = to_json(scenario);
  const auto means_the_same = [&](const Json& keys) {
    try {
      return to_json(parse_scenario(Field(keys, ""))) == all;
    } catch (const InputError&) {
      return false;
    }
  };
  Json brief = all;
  brief.erase("world_size");  // dp says the same.
  for (const auto& item : all.items()) {
    Json without = brief;
    without.erase(item.key());
    if (means_the_same(without)) brief = std::move(without);
  }
  return brief;
}

}  // namespace cplab
