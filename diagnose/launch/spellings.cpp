#include "diagnose/launch/spellings.hpp"

#include <algorithm>
#include <array>

namespace cplab::preflight {
namespace {

constexpr auto kValue = Spelling::Takes::value;
constexpr auto kSwitch = Spelling::Takes::nothing;
constexpr auto kList = Spelling::Takes::list;

constexpr auto kSpellings = std::to_array<Spelling>({
    {"context-parallel-size", Key::cp},
    {"tensor-model-parallel-size", Key::tp},
    {"tensor-parallel-size", Key::tp},
    {"pipeline-model-parallel-size", Key::pp},
    {"pipeline-parallel-size", Key::pp},
    {"expert-model-parallel-size", Key::ep},
    {"expert-tensor-parallel-size", Key::expert_tp},
    {"ulysses-sequence-parallel-size", Key::ulysses},
    {"use-tp-pp-dp-mapping", Key::dp_outermost, kSwitch},
    // torchrun has the last word on the world, and Slurm the least: it may start one torchrun on each node.
    {"nproc-per-node", Key::devices, kValue, 1},
    {"nnodes", Key::nodes, kValue, 1},
    {"devices", Key::devices},
    {"n-gpus-per-node", Key::devices},
    {"num-nodes", Key::nodes},
    {"num-gpus", Key::devices},
    {"ntasks-per-node", Key::devices, kValue, -1},
    {"nodes", Key::nodes, kValue, -1},
    {"ntasks", Key::world_size, kValue, -1},
    {"num-processes", Key::world_size, kValue, 1},
    {"world-size", Key::world_size, kValue, 1},
    {"seq-length", Key::seq_length, kValue, 1},
    {"encoder-seq-length", Key::seq_length},
    {"max-length", Key::seq_length},
    {"train-ds.max-seq-length", Key::seq_length, kValue, 2},
    {"packed-sequence-size", Key::seq_length, kValue, 2},
    {"max-prompt-length", Key::prompt_length},
    {"max-response-length", Key::response_length},
    {"min-length", Key::min_length},
    {"pad-seq-to-mult", Key::pad_multiple},
    {"micro-batch-size", Key::micro_batch},
    {"train-ds.micro-batch-size", Key::micro_batch, kValue, 1},
    {"ppo-micro-batch-size-per-gpu", Key::micro_batch},
    {"global-batch-size", Key::global_batch},
    {"train-ds.global-batch-size", Key::global_batch, kValue, 1},
    {"data.train-batch-size", Key::global_batch},
    {"ppo-mini-batch-size", Key::global_batch, kValue, 1},
    {"rollout.n", Key::rollouts},
    {"use-dynamic-bsz", Key::dynamic_batch, kSwitch},
    {"rampup-batch-size", Key::ramp_up, kList},
    {"prepend-bos", Key::prepend_bos, kSwitch},
    {"group-query-attention", Key::groups_queries, kSwitch},
    {"sequence-parallel", Key::sequence_parallel, kSwitch},
    {"no-sequence-parallel", Key::no_sequence_parallel, kSwitch},
    {"fp8", Key::fp8, kSwitch},
    {"fp8-format", Key::fp8},
    {"full-fp8", Key::full_fp8, kSwitch},
    {"sft", Key::packed, kSwitch},
    {"packing", Key::packed, kSwitch},
    {"padding-free", Key::packed, kSwitch},
    {"packed-sequence", Key::packed, kSwitch},
    {"enable-offline-packing", Key::packed, kSwitch},
    {"enable-in-batch-packing", Key::packed, kSwitch},
    {"use-remove-padding", Key::packed, kSwitch},
    {"cached-dataset", Key::cached_dataset, kList},
    {"skip-getting-attention-mask-from-dataset", Key::skips_mask, kSwitch},
    {"no-create-attention-mask-in-dataloader", Key::no_dense_mask, kSwitch},
    {"cp-comm-type", Key::cp_comm_type, kList},
    {"hierarchical-context-parallel-sizes", Key::hierarchy, kList},
    {"window-size", Key::window},
    {"transformer-impl", Key::transformer_impl},
    {"num-layers", Key::layers},
    {"hidden-size", Key::hidden},
    {"num-attention-heads", Key::heads},
    {"num-query-groups", Key::kv_heads},
    {"num-key-value-heads", Key::kv_heads},
    {"num-experts", Key::experts},
    {"num-moe-experts", Key::experts},
    {"hybrid-override-pattern", Key::layer_pattern},
    {"mamba-num-heads", Key::mamba_heads},
    {"mamba-head-dim", Key::mamba_head_dim},
    {"mamba-num-groups", Key::mamba_groups},
    {"model-size", Key::model_size},
    {"calculate-per-token-loss", Key::per_token_loss, kSwitch},
    {"average-in-collective", Key::average_in_collective, kSwitch},
    {"ddp-average-in-collective", Key::average_in_collective, kSwitch},
    {"output-log-prob-seqs", Key::log_prob_output, kSwitch},
});

/// Parts of a dotted key under which the same names mean something else.
constexpr auto kElsewhere =
    std::to_array<std::string_view>({"validation-ds", "test-ds", "validation", "ref", "rollout", "critic",
                                     "reward-model", "teacher", "inference", "generation", "length-params",
                                     "sampling-params", "vision-config", "vision-encoder", "peft", "eval"});

std::string bare(std::string_view name) {
  return folded(name.substr(std::min(name.find_first_not_of("-+"), name.size())));
}

}  // namespace

std::span<const Spelling> spellings() {
  return kSpellings;
}

const Spelling* find_spelling(std::string_view name) {
  const std::string path = "." + bare(name);
  const Spelling* longest = nullptr;
  for (const Spelling& spelling : kSpellings) {
    const bool fits = path.ends_with(spelling.name) && path.size() > spelling.name.size() &&
                      path[path.size() - spelling.name.size() - 1] == '.';
    if (fits && (longest == nullptr || spelling.name.size() > longest->name.size())) longest = &spelling;
  }
  if (longest == nullptr) return nullptr;
  const auto parents = split(std::string_view(path).substr(0, path.size() - longest->name.size()), '.');
  return std::ranges::find_first_of(parents, kElsewhere) == parents.end() ? longest : nullptr;
}

Framework framework_of_key(std::string_view name) {
  const std::string key = bare(name);
  const auto under = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
  };
  if (under({"actor-rollout-ref.", "trainer.n-gpus-per-node"})) return Framework::verl;
  if (under({"train.", "dataset.", "ddp.", "model.seq-length"})) return Framework::bridge;
  if (under({"exp-manager.", "model.data.", "model.encoder-seq-length", "trainer.devices",
             "trainer.num-nodes"}))
    return Framework::nemo;
  if (key == "cached-dataset" || key == "padding-free" || key == "train-type") return Framework::swift;
  return key == "output-log-prob-seqs" ? Framework::evo2 : Framework::unknown;
}

}  // namespace cplab::preflight
