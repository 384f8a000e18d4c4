#include "repro/explore/draw.hpp"

#include <algorithm>
#include <numeric>

#include "repro/case.hpp"
#include "repro/explore/dice.hpp"
#include "step/scenario_json.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab {
namespace {

constexpr int kAttempts = 200;

/// A held key may have any value, and one out of range is refused only once the scenario is whole.
int64_t size_in(const Json& keys, const char* key) {
  return std::clamp<int64_t>(keys.value(key, int64_t{1}), 1, limits::kThreadRanks);
}

/// Empty, shorter than the ranks, next to a multiple of the chunks, or next to the size of a kernel's block.
int64_t draw_length(Dice& dice, int64_t chunks) {
  switch (dice.between(0, 7)) {
    case 0:
      return dice.between(0, 3);
    case 1:
      return dice.between(1, chunks);
    case 2:
    case 3: {
      const int64_t multiple = chunks * dice.between(1, 8);
      return multiple + dice.between(-1, 1);
    }
    case 4: {
      auto block = dice.among<int64_t>({16, 32, 128});
      if (dice.one_in(4)) block *= std::min<int64_t>(chunks, 6);
      return block + dice.between(-1, 1);
    }
    default:
      return dice.between(1, 160);
  }
}

void draw_model(Dice& dice, Json& keys) {
  keys["model"] = dice.name<ModelKind>();
  keys["task"] = dice.among<std::string>({"train", "train", "train", "predict"});
  keys["dtype"] = dice.among<std::string>({"float32", "float32", "bfloat16", "bfloat16", "float16"});
  keys["seed"] = dice.between(0, 9999);
  if (dice.one_in(3)) {
    std::string layers(dice.between(1, 3), ' ');
    for (char& layer : layers) layer = dice.among<char>({'S', 'D', 'H', '*', 'M'});
    keys["layers"] = layers;
  }
  if (dice.one_in(2)) {
    const int64_t kv_heads = dice.between(1, 4) * size_in(keys, "tp");
    keys["kv_heads"] = kv_heads;
    keys["heads"] = kv_heads * dice.between(1, 4);
    keys["head_dim"] = dice.among<int64_t>({6, 8, 16});
  }
  if (dice.one_in(4)) keys["hidden"] = dice.among<int64_t>({18, 21, 24});
  const auto mask = dice.among<std::string>({"causal", "causal", "causal", "window", "full"});
  keys["mask"] = mask;
  if (mask == "window") keys["window"] = dice.between(1, dice.among<int64_t>({4, 40}));
}

void draw_ranks(Dice& dice, Json& keys) {
  keys["cp"] = dice.among<int64_t>({1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8});
  keys["dp"] = dice.among<int64_t>({1, 1, 1, 1, 2});
  keys["pp"] = dice.among<int64_t>({1, 1, 1, 1, 1, 1, 2, 3});
  keys["tp"] = dice.among<int64_t>({1, 1, 1, 2, 4});
  if (dice.one_in(4)) keys["rank_order"] = dice.name<RankOrder>();
}

void draw_strategies(Dice& dice, Json& keys) {
  const int64_t cp = size_in(keys, "cp");
  keys["layout"] = dice.among<std::string>({"zigzag", "zigzag", "contiguous", "striped"});
  keys["attention"] = dice.name<AttentionStrategy>();
  if (keys["attention"] == "hierarchical") keys["inner_cp"] = dice.divisor_of(cp);
  keys["mixers"] = dice.name<MixerStrategy>();
  if (keys.value("model", "") == "moe-tiny")
    keys["ep"] = dice.divisor_of(std::gcd(8, cp * size_in(keys, "dp")));
}

void draw_documents(Dice& dice, Json& keys) {
  const int64_t chunks = 2 * size_in(keys, "cp");
  // Many silent bugs hide behind the crash that a length gives when it does not divide.
  const int64_t multiple = dice.one_in(4) ? chunks : 1;
  std::vector<int64_t> lengths(dice.among<int64_t>({1, 1, 2, 3, 4}));
  for (int64_t& length : lengths) length = round_up(draw_length(dice, chunks), multiple);
  keys["lengths"] = lengths;
  keys["packed"] = dice.one_in(2);
}

void draw_batch(Dice& dice, Json& keys) {
  const int64_t longest = std::ranges::max(keys.value("lengths", std::vector<int64_t>{0}));
  if (dice.one_in(3)) keys["micro_batch"] = dice.between(1, 2);
  if (dice.one_in(12)) {  // A sample for every rank, as if CP ranks were replicas.
    keys["micro_batch"] = 1;
    keys["global_batch"] = size_in(keys, "cp") * size_in(keys, "dp");
  }
  if (keys.value("task", "train") == "train" && dice.one_in(3))
    keys["prompt"] = dice.between(0, std::clamp<int64_t>(longest, 0, limits::kSequenceTokens));
  if (dice.one_in(8)) keys["pad_multiple"] = dice.among<int64_t>({4, 16});
  if (size_in(keys, "tp") > 1 && dice.one_in(2)) keys["sequence_parallel"] = true;
  if (dice.one_in(12)) keys["fp8"] = true;
  if (dice.one_in(4)) keys["mask_shape"] = std::vector<int64_t>{1};
}

}  // namespace

Scenario draw_scenario(int64_t seed, int64_t index, const std::vector<std::string>& settings) {
  Json held = Json::object();
  for (const std::string& setting : settings) {
    const auto [key, value] = reading("--set " + quote(setting), [&] { return parse_setting(setting); });
    held[key] = value;
  }
  Dice dice(seed, index);
  for (int attempt = 1;; ++attempt) {
    Json keys;
    for (const auto draw : {draw_ranks, draw_model, draw_strategies, draw_documents, draw_batch}) {
      draw(dice, keys);
      for (const auto& [key, value] : held.items())
        set_key(keys, key, value);  // What is drawn next follows them.
    }
    try {
      return parse_scenario(Field(keys, ""));
    } catch (const InputError& error) {
      if (attempt == kAttempts)
        throw InputError("no scenario goes with --set: " + error.problem(), error.remedy());
    }
  }
}

}  // namespace cplab
