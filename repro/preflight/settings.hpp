#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/names.hpp"

/// Reading a launch, and saying what in it will break. Nothing here runs anything, or needs LibTorch.
namespace cplab::preflight {

enum class Framework { unknown, megatron, nemo, bridge, swift, verl, evo2 };
inline Names names_of(Framework /*tag*/) {
  return {"unknown", "megatron-lm", "nemo", "megatron-bridge", "ms-swift", "verl", "predict_evo2"};
}

/// The settings that bear on CP, whatever each framework calls them.
enum class Key {
  cp,
  tp,
  pp,
  ep,
  expert_tp,
  ulysses,
  dp_outermost,
  world_size,
  nodes,
  devices,
  seq_length,
  prompt_length,
  response_length,
  min_length,
  pad_multiple,
  micro_batch,
  global_batch,
  rollouts,
  sequence_parallel,
  no_sequence_parallel,
  fp8,
  full_fp8,
  packed,
  cached_dataset,
  skips_mask,
  no_dense_mask,
  cp_comm_type,
  hierarchy,
  window,
  transformer_impl,
  layers,
  hidden,
  heads,
  kv_heads,
  experts,
  layer_pattern,
  mamba_heads,
  mamba_head_dim,
  mamba_groups,
  model_size,
  per_token_loss,
  average_in_collective,
  log_prob_output,
  prepend_bos,
  dynamic_batch,
  ramp_up,
  groups_queries
};
inline Names names_of(Key /*tag*/) {
  return {"cp",
          "tp",
          "pp",
          "ep",
          "expert_tp",
          "ulysses",
          "dp_outermost",
          "world_size",
          "nodes",
          "devices",
          "seq_length",
          "prompt_length",
          "response_length",
          "min_length",
          "pad_multiple",
          "micro_batch",
          "global_batch",
          "rollouts",
          "sequence_parallel",
          "no_sequence_parallel",
          "fp8",
          "full_fp8",
          "packed",
          "cached_dataset",
          "skips_mask",
          "no_dense_mask",
          "cp_comm_type",
          "hierarchy",
          "window",
          "transformer_impl",
          "layers",
          "hidden",
          "heads",
          "kv_heads",
          "experts",
          "layer_pattern",
          "mamba_heads",
          "mamba_head_dim",
          "mamba_groups",
          "model_size",
          "per_token_loss",
          "average_in_collective",
          "log_prob_output",
          "prepend_bos",
          "dynamic_batch",
          "ramp_up",
          "groups_queries"};
}

/// A word of a command, after quotes and variables.
struct Word {
  std::string text;
  int64_t line = 0;
  std::vector<std::string> unresolved;  ///< Variables in it that have no value, and stand in `text` as $NAME.
};

struct Value {
  Word word;             ///< A list has commas between its items.
  std::string spelling;  ///< The setting's name as it was written.
  std::string source;    ///< A file, or empty.
  int precedence = 0;    ///< Of two values for a key the higher holds, and else the later.

  std::optional<int64_t> number() const;
  bool is_on() const;  ///< Anything but false, 0 and the like.
};

struct Settings {
  Framework framework = Framework::unknown;
  std::map<Key, Value> values;
  std::vector<std::string> programs;  ///< The names of the scripts and programs in the command.
  std::set<std::string> unresolved;   ///< Every variable of the command that has no value.
  std::set<std::string> hiding;       ///< Those of them that may stand for whole flags.
  std::map<std::string, std::string>
      defaults;                      ///< Variables that took the default that the script gives them.
  std::vector<std::string> remarks;  ///< On what was passed over or looks mistyped.
  bool has_config = false;

  const Value* find(Key key) const;
  std::optional<int64_t> number(Key key) const;
  void set(Key key, Value value);

  /// Lays `later` over these.
  void update(const Settings& later);
};

}  // namespace cplab::preflight
